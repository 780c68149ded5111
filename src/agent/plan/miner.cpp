#include "agent/plan/miner.h"

#include <tuple>

#include "agent/twin/fit.h"
#include "nic/packet/tunnel.h"

namespace ganglion::agent {
namespace {

using rules::Condition;
using rules::Field;

constexpr double kCoverageGoal = 0.98;
constexpr double kSmallestSignature = 0.015;
// A trait may miss this much of its group; what it misses gets a signature of its own.
constexpr double kTraitCoverage = 0.9;
constexpr size_t kFewestExamples = 8;

Histogram<uint32_t> values_of(const Sample& sample, Field field) {
  Histogram<uint32_t> values;
  for (const Observation& o : sample) {
    if (lacks(o.packet, field)) continue;
    if (const auto value = rules::value_of(o.packet, field)) values.add(*value, o.weight);
  }
  return values;
}

// At most `limit` keys that between them cover the group; none if it takes more.
template <typename Key>
std::vector<Key> common_keys(const Histogram<Key>& histogram, size_t limit, double group_weight) {
  std::vector<Key> keys;
  double covered = 0;
  for (const auto& [key, share] : histogram.top(limit)) {
    if (covered >= 0.995 || share < 0.005) break;
    keys.push_back(key);
    covered += share;
  }
  if (covered * histogram.total() < kTraitCoverage * group_weight) keys.clear();
  std::sort(keys.begin(), keys.end());
  return keys;
}

rules::Range without_outliers(const Histogram<uint32_t>& values) {
  constexpr double kTail = 0.005;
  rules::Range range;
  double below = 0;
  for (const auto& [value, weight] : values.weights()) {
    if (below <= kTail * values.total()) range.low = value;
    if (below < (1 - kTail) * values.total()) range.high = value;
    below += weight;
  }
  return range;
}

// On a tunnel's port or protocol, with nothing inside that could be read. No inner match takes it.
bool is_unopened_tunnel(const nic::Packet& packet) {
  return packet.framing.tunnel == nic::Tunnel::kNone && nic::may_be_tunnel(packet);
}

// A match that names the tunnel's port or protocol is outer without saying so.
rules::Match in_plainest_words(const rules::Match& match) {
  rules::Match plain = match;
  plain.headers = rules::Headers::kInner;
  return plain.is_outer() == match.is_outer() ? plain : match;
}

// Narrows a match trait by trait, keeping the examples that still fit.
class Tightener {
 public:
  Tightener(Sample group, const nic::Prefix& target) : group_(std::move(group)) {
    match_.framing = group_.front().packet.framing;
    match_.destination = target;
    if (is_unopened_tunnel(group_.front().packet)) match_.headers = rules::Headers::kOuter;
  }

  rules::Match run(bool found_by_source) {
    const Observation example = group_.front();
    const nic::Packet& p = example.packet;
    if (!pin_values(Field::kProtocol, 4)) exclude_usual_protocols();
    if (p.fragment == nic::Fragment::kLater) pin_values(Field::kLaterFragment, 1);
    // Reflectors are innocent, and change.
    const bool is_reflection =
        example.vector == Vector::kReflected || example.vector == Vector::kSynAck;
    if (!is_reflection) pin_sources(is_session(example.vector) ? 64 : 16);
    if (example.vector == Vector::kDhcp) pin_mac();
    pin_values(Field::kDestinationPort, 4);
    pin_values(Field::kIcmpType, 2);
    if (!p.is_echo_request() && !p.is_echo_reply()) pin_values(Field::kIcmpCode, 4);

    const bool culprit_known =
        !match_.sources.empty() && (found_by_source || is_session(example.vector));
    if (!culprit_known || !is_session(example.vector)) pin_values(Field::kTcpFlags, 4);
    if (culprit_known && example.vector != Vector::kOddDns) return match_;
    if (!p.is_tcp() || p.payload_length > 0) pin_length();
    if (culprit_known) return match_;
    pin_values(Field::kSourcePort, 6);
    pin_values(Field::kTcpHeaderLength, 3);
    pin_values(Field::kTcpWindow, 4);
    pin_ttl();
    return match_;
  }

 private:
  void drop_misfits() {
    std::erase_if(group_, [&](const Observation& o) { return !surely_takes(match_, o.packet); });
  }

  bool is_unknown(Field field) const {
    return std::any_of(group_.begin(), group_.end(),
                       [&](const Observation& o) { return lacks(o.packet, field); });
  }

  void adopt(Condition condition) {
    match_.set(std::move(condition));
    drop_misfits();
  }

  bool pin_values(Field field, size_t limit) {
    // In a handful of packets every value looks common. A sample is often a handful, though, and
    // without its flags a signature would take segments of any kind.
    const bool is_essential = field == Field::kTcpFlags && group_.front().is_sampled();
    if (group_.size() < kFewestExamples * limit && !is_essential) limit = 1;
    Condition condition{field};
    const Histogram<uint32_t> values = values_of(group_, field);
    // These have long tails, which a second list of values would only chase.
    const bool has_tail = field == Field::kLength || field == Field::kTcpWindow;
    if (has_tail && values.share_of_top(limit) < kCoverageGoal) return false;
    for (const uint32_t value : common_keys(values, limit, total_weight(group_))) {
      condition.ranges.push_back({value, value});
    }
    if (condition.ranges.empty()) return false;
    adopt(std::move(condition));
    return true;
  }

  void exclude_usual_protocols() {
    if (group_.front().packet.destination.is_v4()) {
      adopt({Field::kProtocol, {{0, 0}, {2, 5}, {7, 16}, {18, 255}}});
    } else {
      adopt({Field::kProtocol, {{1, 5}, {7, 16}, {18, 43}, {45, 57}, {59, 255}}});
    }
  }

  void pin_sources(size_t limit) {
    Histogram<nic::Address> sources;
    for (const Observation& o : group_) {
      if (o.packet.source.is_v4() == match_.destination.is_v4()) {
        sources.add(o.packet.source, o.weight);
      }
    }
    limit = std::clamp<size_t>(group_.size() / 4, 1, limit);
    match_.sources = common_keys(sources, limit, total_weight(group_));
    drop_misfits();
  }

  void pin_mac() {
    Histogram<nic::Mac> macs;
    for (const Observation& o : group_) macs.add(o.packet.source_mac, o.weight);
    const auto common = common_keys(macs, 1, macs.total());
    if (common.empty() || common.front() == nic::Mac{}) return;
    match_.source_mac = common.front();
    drop_misfits();
  }

  void pin_length() {
    constexpr uint32_t kLargerThanRequests = 200;
    constexpr uint32_t kNarrowBand = 600;
    if (is_unknown(Field::kLength) || pin_values(Field::kLength, 3)) return;
    const rules::Range range = without_outliers(values_of(group_, Field::kLength));
    if (range.high - range.low < kNarrowBand) {
      adopt({Field::kLength, {range}});
    } else if (range.low >= kLargerThanRequests) {
      adopt({Field::kLength, {{range.low, UINT16_MAX}}});
    }
  }

  void pin_ttl() {
    constexpr uint32_t kHighestClientTtl = 128;
    constexpr uint32_t kNarrowBand = 16;
    constexpr uint32_t kRerouteHops = 2;
    if (is_unknown(Field::kTtl)) return;
    const rules::Range range = without_outliers(values_of(group_, Field::kTtl));
    const uint32_t low = range.low - std::min(range.low, kRerouteHops);
    if (range.high - range.low <= kNarrowBand) {
      adopt({Field::kTtl, {{low, range.high + kRerouteHops}}});
    } else if (low > kHighestClientTtl) {
      adopt({Field::kTtl, {{low, UINT8_MAX}}});
    }
  }

  Sample group_;
  rules::Match match_;
};

// The largest set of packets that are alike enough to share a signature.
Sample largest_group(const Sample& remaining) {
  std::vector<nic::Framing> framings;
  const auto key_of = [&](const Observation& o) {
    const nic::Packet& p = o.packet;
    const auto framing = std::find(framings.begin(), framings.end(), p.framing) - framings.begin();
    if (static_cast<size_t>(framing) == framings.size()) framings.push_back(p.framing);
    const bool is_exotic = !p.is_tcp() && !p.is_udp() && !p.is_icmp();
    const bool reachable = rules::value_of(p, Field::kSourcePort).has_value();
    const Vector vector = o.vector == Vector::kStream ? Vector::kUdp : o.vector;
    const bool later = p.fragment == nic::Fragment::kLater;
    return std::tuple(framing, later ? Vector::kFragment : vector, is_exotic ? -1 : p.next_header,
                      reachable, reachable && vector == Vector::kReflected ? p.source_port : 0,
                      is_unopened_tunnel(p));
  };
  Histogram<decltype(key_of(remaining.front()))> groups;
  for (const Observation& o : remaining) groups.add(key_of(o), o.weight);
  const auto largest = groups.heaviest().key;
  Sample group;
  std::copy_if(remaining.begin(), remaining.end(), std::back_inserter(group),
               [&](const Observation& o) { return key_of(o) == largest; });
  return group;
}

}  // namespace

std::vector<Signature> mine_signatures(const Incident& incident) {
  const double total = total_weight(incident.attack);
  Sample remaining = incident.attack;
  std::erase_if(remaining, [&](const Observation& o) {
    return o.packet.is_arp || o.packet.framing.opaque ||
           !incident.evidence.target.contains(o.packet.destination);
  });
  std::vector<Signature> signatures;
  while (signatures.size() < kMaxSignatures &&
         total_weight(remaining) > (1 - kCoverageGoal) * total) {
    Sample group = largest_group(remaining);
    if (total_weight(group) < kSmallestSignature * total) break;
    const Vector vector = group.front().vector;
    const rules::Match match = in_plainest_words(
        Tightener(std::move(group), incident.evidence.target).run(incident.found_by_source));
    if (std::erase_if(remaining,
                      [&](const Observation& o) { return surely_takes(match, o.packet); }) == 0) {
      break;
    }
    signatures.push_back({match, vector});
  }
  return signatures;
}

}  // namespace ganglion::agent
