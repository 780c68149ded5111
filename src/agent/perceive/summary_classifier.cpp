#include "agent/perceive/summary_classifier.h"

#include <algorithm>

#include "agent/perceive/first_look.h"
#include "agent/perceive/payload.h"

namespace ganglion::agent {
namespace {

using nic::Packet;
namespace tcp = nic::tcp;

// Keeps these flows apart from the same ones seen whole.
constexpr uint64_t kSummarySalt = 0x5bd1e9955bd1e994ULL;
constexpr uint16_t kQuicPort = 443;
constexpr uint8_t kDataFlags = tcp::kPush | tcp::kFin;
// The shortest conversation has this many packets after its first, in each direction.
constexpr uint32_t kShortestConversation = 3;

// Only a flow's first few sightings vouch for others, so that one transfer cannot hide a flood.
bool vouches(const Observation& o, Flow& flow) {
  uint32_t& sightings = (o.flow & 1) != 0 ? flow.sequence : flow.acknowledgement;
  if (sightings == kShortestConversation) return false;
  ++sightings;
  return true;
}

// Whether every packet must have had the flags that the union shows.
bool are_uniform(uint8_t flags) {
  return (flags & kDataFlags) == 0 && (flags & (tcp::kSyn | tcp::kRst)) != (tcp::kSyn | tcp::kRst);
}

}  // namespace

void SummaryClassifier::allow(const Observation& o, nic::Address host, Vector vector, float times) {
  allowances_.push_back({host, vector, times * static_cast<float>(o.sampling_rate)});
}

Vector SummaryClassifier::classify_tcp(Observation& o, const Context& context, Flow& flow) {
  Packet& p = o.packet;
  const uint8_t flags = p.tcp_flags;
  const bool is_brief = context.packets < kShortestConversation;
  const bool lacks_flags = (p.lacks & nic::lacks::kTcpFlags) != 0;
  const bool acknowledges = (flags & tcp::kAck) != 0 || lacks_flags;
  const bool has_data = (flags & kDataFlags) != 0;
  Vector vector = tcp_vector(flags);
  if ((flags & tcp::kSyn) != 0) vector = acknowledges ? Vector::kSynAck : Vector::kSyn;

  bool converses = false;
  if (vector == Vector::kSyn) {
    converses = (context.reply_flags & kDataFlags) != 0;
  } else if (vector == Vector::kSynAck) {
    // A client's SYN and its later ACK add up to the same flags.
    const bool from_client = p.source_port >= kFirstUserPort && p.source_port > p.destination_port;
    const bool both_acknowledge = (context.reply_flags & (tcp::kAck | tcp::kRst)) == tcp::kAck;
    converses =
        context.packets > 1 && (has_data || (context.answered ? both_acknowledge : from_client));
  } else if (vector == Vector::kReset) {
    converses = acknowledges && context.packets > 1 && has_data;
  } else {
    const bool is_refused = (context.reply_flags & ~tcp::kAck) == tcp::kRst;
    converses = acknowledges && (o.is_sampled() || !is_brief || (context.answered && !is_refused));
  }
  if (context.packets > 1 && (converses || !are_uniform(flags))) p.lacks |= nic::lacks::kTcpFlags;

  if (converses) {
    flow.proven = true;
    if (!vouches(o, flow)) return Vector::kTrusted;
    for (const Vector v : {Vector::kSyn, Vector::kSynAck, Vector::kReset, Vector::kStrayTcp}) {
      allow(o, p.destination, v, 1);
    }
    allow(o, p.source, Vector::kTrusted, 1);
    return Vector::kTrusted;
  }
  if (vector == Vector::kSyn && o.is_sampled()) {
    for (const Vector v : {Vector::kSynAck, Vector::kReset}) allow(o, p.source, v, 2);
  }
  // A reply proves nothing, but it is no attack either.
  const bool is_reply = (vector == Vector::kSynAck && (context.reply_flags & tcp::kSyn) != 0) ||
                        (vector == Vector::kReset && context.answered &&
                         (context.reply_flags & (tcp::kSyn | tcp::kRst)) != tcp::kRst);
  if (!is_reply) return vector;
  if (context.packets > 1) p.lacks |= nic::lacks::kTcpFlags;
  return Vector::kTrusted;
}

// Whether the host's previous sample began with the same bytes, as a flood tool's packets do.
bool SummaryClassifier::repeats_content(const Observation& o, nic::Bytes payload) {
  if (o.is_from_record() || payload.size() < std::min<size_t>(o.packet.payload_length, 16)) {
    return false;
  }
  const uint32_t content = hash_bytes(payload.first(std::min<size_t>(payload.size(), 64)));
  bool is_new = false;
  Flow& host = flows_.touch(hash_of(o.packet.destination, kSummarySalt), o.time, is_new);
  return std::exchange(host.sequence, content) == content && !is_new;
}

Vector SummaryClassifier::classify_datagram(const Observation& o, const Context& context,
                                            Flow& flow) {
  // A receiver acknowledges about one packet in ten.
  constexpr float kStreamPerReply = 16;
  const Packet& p = o.packet;
  if (p.fragment == nic::Fragment::kFirst) allow(o, p.destination, Vector::kFragment, 3);
  if (context.answered || flow.direction != ((o.flow & 1) != 0)) flow.proven = flow.answered = true;
  if (vouches(o, flow)) {
    allow(o, p.source, Vector::kIcmp, 1);
    if (flow.answered && !o.is_sampled()) allow(o, p.source, Vector::kTrusted, 1);
    if (flow.answered || o.is_sampled()) {
      allow(o, p.source, Vector::kStream, kStreamPerReply);
      allow(o, p.source, Vector::kUdp, 2);
      if (p.is_udp() && udp_vector(p) == Vector::kLookup) allow(o, p.source, Vector::kLookup, 2);
      if (is_plain_reflector(p.destination_port)) allow(o, p.source, Vector::kReflected, 2);
    }
  }
  if (flow.answered) return Vector::kTrusted;

  const Vector vector = p.is_udp() ? udp_vector(p) : Vector::kOtherProtocol;
  // Only its size tells an amplified answer from an ordinary one.
  if (vector == Vector::kReflected && p.length == 0) return Vector::kLookup;
  if (vector != Vector::kUdp && vector != Vector::kOtherProtocol) return vector;
  const bool may_be_stream = o.is_sampled() ? !repeats_content(o, context.payload)
                                            : context.packets > kShortestConversation;
  if (!may_be_stream) return vector;
  const bool is_quic = p.source_port == kQuicPort || p.destination_port == kQuicPort;
  return is_quic ? Vector::kTrusted : Vector::kStream;
}

Vector SummaryClassifier::classify_icmp(const Observation& o, const Context& context) {
  const Packet& p = o.packet;
  if (is_neighbour_discovery(p)) return Vector::kTrusted;
  if (p.is_echo_request() && o.is_sampled()) allow(o, p.source, Vector::kIcmp, 2);
  return p.is_echo_reply() && context.answered ? Vector::kTrusted : Vector::kIcmp;
}

Vector SummaryClassifier::classify_flow(Observation& o, const Context& context) {
  Packet& p = o.packet;
  if (is_dhcp_request(p)) return Vector::kDhcp;
  if (p.is_arp || p.to_group_mac || p.destination.is_multicast_or_broadcast()) {
    return Vector::kTrusted;
  }
  if (p.fragment == nic::Fragment::kLater) return Vector::kFragment;
  if (!p.has_transport && (p.is_tcp() || p.is_udp())) {
    p.lacks |= nic::lacks::kPorts | nic::lacks::kTcpFlags;
    return Vector::kTrusted;
  }
  if (p.is_icmp()) return classify_icmp(o, context);
  bool is_new = false;
  Flow& flow = flows_.touch(o.flow, o.time, is_new);
  return p.is_tcp() ? classify_tcp(o, context, flow) : classify_datagram(o, context, flow);
}

void SummaryClassifier::classify(Observation& o, const Context& context) {
  allowances_.clear();
  o.flow = flow_hash(o.packet) ^ kSummarySalt;
  o.content = 0;
  o.vector = classify_flow(o, context);
  // In a sample, any datagram or ping may be one of many in its flow.
  const bool may_probe = context.is_first && o.vector != Vector::kTrusted &&
                         o.vector != Vector::kStream && (o.packet.is_tcp() || !o.is_sampled());
  o.is_probe = may_probe && (o.packet.is_echo_request() || is_probe(o.packet, o.vector));
}

const std::vector<SummaryClassifier::Allowance>& SummaryClassifier::classify_sample(
    Observation& o, nic::Bytes payload) {
  classify(o, {.payload = payload});
  return allowances_;
}

const std::vector<SummaryClassifier::Allowance>& SummaryClassifier::classify_slice(
    Observation& o, const nic::FlowSlice& slice) {
  classify(o, {slice.flow.packets, slice.is_first, slice.answered, slice.reply_flags});
  return allowances_;
}

}  // namespace ganglion::agent
