#include "rules/normal_form.h"

#include <algorithm>

namespace ganglion::rules {
namespace {

struct FieldTraits {
  std::string_view name;
  uint32_t largest;
};
constexpr std::array<FieldTraits, 12> kFields{{{"protocol", UINT8_MAX},
                                               {"fragment offset", 1},
                                               {"source port", UINT16_MAX},
                                               {"destination port", UINT16_MAX},
                                               {"TCP flags", UINT8_MAX},
                                               {"TCP header length", 60},
                                               {"first TCP option", UINT32_MAX},
                                               {"TCP window", UINT16_MAX},
                                               {"ICMP type", UINT8_MAX},
                                               {"ICMP code", UINT8_MAX},
                                               {"packet length", UINT16_MAX},
                                               {"TTL", UINT8_MAX}}};

// `step` is the distance between the values that the field can have.
std::vector<Range> merged(std::vector<Range> ranges, uint32_t step) {
  std::sort(ranges.begin(), ranges.end(), [](Range a, Range b) { return a.low < b.low; });
  std::vector<Range> apart;
  for (Range range : ranges) {
    range = {(range.low + step - 1) / step * step, range.high / step * step};
    if (range.low > range.high) continue;
    if (apart.empty() || range.low > uint64_t{apart.back().high} + step) {
      apart.push_back(range);
    } else {
      apart.back().high = std::max(apart.back().high, range.high);
    }
  }
  return apart;
}

Range possible_values(const Match& match, Field field) {
  const bool v4 = match.destination.is_v4();
  if (field == Field::kLength && !v4) return {40, UINT16_MAX};
  if (field == Field::kLaterFragment && !v4) return {1, 0};
  if (field == Field::kTcpHeaderLength && match.find(Field::kTcpFirstOption) != nullptr) {
    return {24, 60};
  }
  return {0, largest_value(field)};
}

bool protocol_has(const Match& match, Field field) {
  const auto is = [&](uint32_t protocol) { return match.is_only(protocol); };
  if (field <= Field::kDestinationPort) return is(nic::protocol::kTcp) || is(nic::protocol::kUdp);
  if (field <= Field::kTcpWindow) return is(nic::protocol::kTcp);
  return is(match.destination.is_v4() ? nic::protocol::kIcmp : nic::protocol::kIcmpv6);
}

Status put_in_order(std::vector<nic::Address>& addresses, bool v4) {
  std::sort(addresses.begin(), addresses.end());
  addresses.erase(std::unique(addresses.begin(), addresses.end()), addresses.end());
  for (const nic::Address address : addresses) {
    if (address.is_v4() != v4) {
      return invalid("the source {} is not of the destination's IP version", address.to_string());
    }
  }
  return {};
}

Status check_source_net(Match& match) {
  if (!match.source_net) return {};
  const nic::Prefix net = *match.source_net;
  if (!match.sources.empty()) return invalid("it has both a source prefix and a list of sources");
  if (net.is_v4() != match.destination.is_v4()) {
    return invalid("the source {} is not of the destination's IP version", net.to_string());
  }
  if (net.is_host()) {
    match.sources = {net.first()};
    match.source_net.reset();
  }
  return {};
}

}  // namespace

std::string_view name(Field field) { return kFields[static_cast<size_t>(field)].name; }
uint32_t largest_value(Field field) { return kFields[static_cast<size_t>(field)].largest; }

std::vector<Range> common_part(const std::vector<Range>& some, const std::vector<Range>& others) {
  std::vector<Range> common;
  for (const Range a : some) {
    for (const Range b : others) {
      const Range both{std::max(a.low, b.low), std::min(a.high, b.high)};
      if (both.low <= both.high) common.push_back(both);
    }
  }
  return merged(std::move(common), 1);
}

Result<Match> normal_form(Match match) {
  if (match.headers == Headers::kOuter && match.framing.tunnel != nic::Tunnel::kNone) {
    return invalid("outer headers are not inside a tunnel");
  }
  GANGLION_TRY(check_source_net(match));
  GANGLION_TRY(put_in_order(match.sources, match.destination.is_v4()));
  GANGLION_TRY(put_in_order(match.spared_sources, match.destination.is_v4()));
  if (match.find(Field::kTcpFirstOption) != nullptr &&
      match.find(Field::kTcpHeaderLength) == nullptr) {
    match.set({Field::kTcpHeaderLength, {{24, 60}}});
  }
  bool has_transport = false;
  const Condition* previous = nullptr;
  for (Condition& condition : match.conditions) {
    const Field field = condition.field;
    if (previous != nullptr && previous->field >= field) {
      return invalid("the condition on the {} is repeated or out of order", name(field));
    }
    previous = &condition;
    condition.ranges = merged(common_part(condition.ranges, {possible_values(match, field)}),
                              field == Field::kTcpHeaderLength ? 4 : 1);
    if (condition.ranges.empty()) return invalid("no packet has such a {}", name(field));
    if (is_transport(field) && !protocol_has(match, field)) {
      return invalid("a test of the {} needs the one protocol that has it", name(field));
    }
    has_transport |= is_transport(field);
  }
  if (const Condition* fragment = match.find(Field::kLaterFragment)) {
    const Range range = fragment->ranges.front();
    if (has_transport && range.low == 1) return invalid("a later fragment has no transport header");
    if (has_transport || range.low != range.high) {
      match.conditions.erase(match.conditions.begin() + (fragment - match.conditions.data()));
    }
  }
  if (match.is_outer()) match.headers = Headers::kOuter;
  return match;
}

}  // namespace ganglion::rules
