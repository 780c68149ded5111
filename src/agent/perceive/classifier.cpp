#include "agent/perceive/classifier.h"

#include <algorithm>
#include <utility>

#include "agent/perceive/first_look.h"
#include "agent/perceive/payload.h"
#include "nic/packet/parser.h"

namespace ganglion::agent {
namespace {

using nic::Packet;
namespace tcp = nic::tcp;

constexpr uint8_t kPacketsToProveStream = 3;
constexpr uint32_t kMaxLoginBytes = 6000;

uint64_t fragment_hash(const Packet& p) {
  return hash_of(p.source, hash_of(p.destination, p.fragment_id));
}

// The packet that an ICMP error is about. The quote may stop inside its transport header.
std::optional<Packet> quoted_packet(const Packet& error, nic::Bytes payload) {
  const bool is_error =
      error.destination.is_v4() ? error.type == 3 || error.type == 11 : error.type <= 4;
  if (!is_error || payload.size() < 28) return std::nullopt;
  std::array<uint8_t, 80> padded{};
  std::copy_n(payload.begin(), std::min(payload.size(), padded.size()), padded.begin());
  Packet quoted;
  const auto outcome = nic::parse({padded, 0, padded.size(), nic::LinkType::kRaw}, quoted, payload);
  if (outcome != nic::ParseOutcome::kParsed || quoted.source != error.destination)
    return std::nullopt;
  return quoted;
}

bool is_forward(const Observation& o, const Flow& flow) {
  return flow.direction == ((o.flow & 1) != 0);
}

void remember_first(Observation& o, Vector vector, Flow& flow) {
  const Packet& p = o.packet;
  o.is_probe = is_probe(p, vector);
  flow.probed = o.is_probe;
  flow.vector = vector;
  flow.first_option = p.first_option;
  flow.length = p.length;
  flow.payload_length = p.payload_length;
  flow.window = p.window;
  flow.ttl = p.ttl;
  flow.tcp_flags = p.tcp_flags;
  flow.tcp_header_length = p.tcp_header_length;
}

Vector count_suspect(Vector vector, Flow& flow) {
  if (vector == flow.vector && flow.suspects < UINT8_MAX) ++flow.suspects;
  return vector;
}

// Blind senders repeat their numbers or pick them at random.
bool makes_progress(const Packet& p, const Flow& flow) {
  constexpr uint32_t kWindow = 1 << 22;
  const uint32_t sent = p.sequence - flow.sequence;
  const uint32_t received = p.acknowledgement - flow.acknowledgement;
  if (flow.vector == Vector::kSyn) return sent - 1 < kWindow;
  return sent + kWindow < 2 * kWindow && received + kWindow < 2 * kWindow && (sent | received) != 0;
}

}  // namespace

void Classifier::prepare(std::span<Observation> observations) {
  for (Observation& o : observations) {
    o.flow =
        o.packet.fragment == nic::Fragment::kLater ? fragment_hash(o.packet) : flow_hash(o.packet);
  }
}

void Classifier::clear(const Observation& witness, Flow& flow) {
  flow.proven = true;
  outcome_.cleared = std::exchange(flow.suspects, 0);
  cleared_ = witness;
  cleared_.vector = flow.vector;
  cleared_.is_probe = flow.probed;
  Packet& p = cleared_.packet;
  if (!is_forward(witness, flow)) {
    std::swap(p.source, p.destination);
    std::swap(p.source_port, p.destination_port);
  }
  p.first_option = flow.first_option;
  p.length = flow.length;
  p.payload_length = flow.payload_length;
  p.window = flow.window;
  p.ttl = flow.ttl;
  p.tcp_flags = flow.tcp_flags;
  p.tcp_header_length = flow.tcp_header_length;
}

Vector Classifier::classify_established(Observation& o, nic::Bytes payload, Flow& flow) {
  const Packet& p = o.packet;
  if (const auto path = read_http_path(payload)) {
    o.content = *path;
    return Vector::kHttpRequest;
  }
  if ((p.tcp_flags & (tcp::kFin | tcp::kRst)) == 0 || !is_forward(o, flow) || flow.finished) {
    return Vector::kTrusted;
  }
  flow.finished = true;
  if (flow.vector != Vector::kSyn || !is_login_port(p.destination_port)) return Vector::kTrusted;
  const uint32_t sent = p.sequence - flow.sequence;
  const uint32_t received =
      (p.tcp_flags & tcp::kAck) != 0 ? p.acknowledgement - flow.acknowledgement : 0;
  // A health check sends next to nothing, and SSH needs a key exchange before any password.
  const uint32_t least = p.destination_port == 22 || p.destination_port == 2222 ? 800 : 16;
  o.content = sent;
  return sent >= least && std::max(sent, received) <= kMaxLoginBytes ? Vector::kShortLogin
                                                                     : Vector::kTrusted;
}

Vector Classifier::classify_tcp(Observation& o, nic::Bytes payload, Flow& flow, bool is_new) {
  const Packet& p = o.packet;
  const Vector vector = tcp_vector(p.tcp_flags);
  const bool reuses_ports =
      vector == Vector::kSyn && flow.proven && p.sequence + 1 != flow.sequence;
  if (reuses_ports) {
    flow.restart(o.flow);
    is_new = true;
  }
  if (is_new) remember_first(o, vector, flow);
  if (!flow.proven) {
    const bool forward = is_forward(o, flow);
    const bool acknowledges = vector == Vector::kStrayTcp && (p.tcp_flags & tcp::kAck) != 0;
    const bool proves = !is_new && acknowledges && (!forward || makes_progress(p, flow));
    if (forward) {
      flow.sequence = p.sequence;
      flow.acknowledgement = p.acknowledgement;
    }
    // A SYN-ACK or a reset in reply proves nothing: a flood's victim sends those too.
    if (!proves) return forward ? count_suspect(vector, flow) : Vector::kTrusted;
    clear(o, flow);
  }
  return classify_established(o, payload, flow);
}

Vector Classifier::classify_datagram(Observation& o, nic::Bytes payload, Flow& flow, bool is_new) {
  const Packet& p = o.packet;
  const Vector vector = p.is_udp() ? udp_vector(p) : Vector::kOtherProtocol;
  if (is_new) remember_first(o, vector, flow);
  if (!is_forward(o, flow)) {
    if (!flow.proven) clear(o, flow);
    flow.answered = true;
  }
  if (flow.answered) return Vector::kTrusted;
  if (flow.finished || (vector != Vector::kUdp && vector != Vector::kOtherProtocol))
    return count_suspect(vector, flow);

  // Calls, VPNs and downloads never send the same bytes twice. Flood tools mostly do.
  const bool is_cut = payload.size() < std::min<size_t>(p.payload_length, 8);
  const uint32_t content = hash_bytes(payload.first(std::min<size_t>(payload.size(), 16)));
  const bool changes = std::exchange(flow.sequence, content) != content || is_cut;
  if (!flow.proven && changes && flow.suspects >= kPacketsToProveStream) clear(o, flow);
  return flow.proven ? Vector::kStream : count_suspect(vector, flow);
}

[[gnu::noinline]] Vector Classifier::classify_icmp(Observation& o, nic::Bytes payload, Flow& flow,
                                                   bool is_new) {
  const Packet& p = o.packet;
  if (is_neighbour_discovery(p)) return Vector::kTrusted;
  if (const auto quoted = quoted_packet(p, payload)) {
    if (Flow* refused = flows_.find(flow_hash(*quoted))) {
      refused->finished |= quoted->is_udp() && p.source == quoted->destination;
      return Vector::kTrusted;
    }
  }
  if (p.is_echo_request()) {
    o.is_probe = !flow.probed;
    flow.probed = true;
    flow.direction = (o.flow & 1) != 0;
  }
  const bool forward = is_forward(o, flow);
  // Ping puts a time in its first 16 bytes and a fixed pattern after them.
  if ((p.is_echo_request() || p.is_echo_reply()) && payload.size() >= 28) {
    const uint32_t content = hash_bytes(payload.subspan(16, 12));
    const bool changes =
        std::exchange(forward ? flow.sequence : flow.acknowledgement, content) != content;
    // A reply that repeats its request carries nothing of its own.
    if (changes && !is_new && (forward || content != flow.sequence)) {
      outcome_.variety = content | 1;
      return Vector::kOddEcho;
    }
  }
  return forward || !flow.probed ? Vector::kIcmp : Vector::kTrusted;
}

[[gnu::noinline]] Vector Classifier::classify_arp(Observation& o) {
  if (const auto forged = arp_.observe(o.packet, o.time)) {
    o.packet = *forged;
    return Vector::kForgedArp;
  }
  o.is_probe = o.packet.type == 1 && o.packet.source != o.packet.destination;
  return o.is_probe ? Vector::kArpRequest : Vector::kTrusted;
}

Vector Classifier::classify_flow(Observation& o, nic::Bytes payload) {
  const Packet& p = o.packet;
  if (p.is_arp) return classify_arp(o);
  if (is_dhcp_request(p)) return Vector::kDhcp;
  if (p.to_group_mac || p.destination.is_multicast_or_broadcast()) return Vector::kTrusted;
  if (p.fragment == nic::Fragment::kLater) {
    const Flow* first = flows_.find(o.flow);
    return first != nullptr ? first->vector : Vector::kFragment;
  }
  // With its ports cut off, nothing can be said against a packet.
  if (!p.has_transport && (p.is_tcp() || p.is_udp())) {
    return p.fragment == nic::Fragment::kFirst ? Vector::kFragment : Vector::kTrusted;
  }

  bool is_new = false;
  Flow& flow = flows_.touch(o.flow, o.time, is_new);
  if (p.is_tcp()) return classify_tcp(o, payload, flow, is_new);
  if (p.is_icmp()) return classify_icmp(o, payload, flow, is_new);
  const Vector vector = classify_datagram(o, payload, flow, is_new);
  if (p.is_udp() && p.destination_port == kDnsPort) {
    if (const auto query = read_dns_query(payload, p.payload_length)) {
      o.content = query->domain_hash;
      if (query->carries_data) {
        outcome_.variety = query->name_hash | 1;
        return Vector::kOddDns;
      }
    }
  }
  return vector;
}

// Flattened, because the calls between its steps cost as much as some of the steps.
[[gnu::flatten]] Classifier::Outcome Classifier::classify(Observation& observation,
                                                          nic::Bytes payload) {
  outcome_ = {};
  observation.content = 0;
  observation.is_probe = false;
  observation.vector = classify_flow(observation, payload);
  if (observation.packet.fragment == nic::Fragment::kFirst) {
    // Later fragments have no ports, so they take the verdict on the first.
    bool is_new = false;
    flows_.touch(fragment_hash(observation.packet), observation.time, is_new).vector =
        is_session(observation.vector) ? Vector::kTrusted : observation.vector;
  }
  return outcome_;
}

Vector Classifier::in_hindsight(const Observation& observation) const {
  const Vector vector = observation.vector;
  if (!is_flood(vector) || is_session(vector)) return vector;
  const Flow* flow = flows_.find(observation.flow);
  if (flow == nullptr) return vector;
  if (observation.packet.fragment == nic::Fragment::kLater) {
    return observation.basis == Basis::kPackets ? flow->vector : vector;
  }
  if (!flow->proven || (observation.packet.is_udp() && flow->finished && !flow->answered))
    return vector;
  return observation.packet.is_tcp() || flow->answered ? Vector::kTrusted : Vector::kStream;
}

}  // namespace ganglion::agent
