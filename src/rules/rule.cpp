#include "rules/rule.h"

#include <algorithm>

#include "nic/packet/parser.h"
#include "nic/packet/tunnel.h"

namespace ganglion::rules {
namespace {

bool transport_is_reachable(const nic::Packet& packet) {
  return packet.has_transport && packet.next_header == packet.protocol &&
         !(packet.has_ip_options && packet.framing.tunnel != nic::Tunnel::kNone);
}

std::optional<uint32_t> value_if(bool present, uint32_t value) {
  return present ? std::optional(value) : std::nullopt;
}

bool listed(const std::vector<nic::Address>& addresses, nic::Address address) {
  return std::find(addresses.begin(), addresses.end(), address) != addresses.end();
}

bool names_any(const Condition* condition, const std::array<uint32_t, 3>& values) {
  if (condition == nullptr) return false;
  return std::any_of(condition->ranges.begin(), condition->ranges.end(), [&](Range range) {
    return range.low == range.high && std::count(values.begin(), values.end(), range.low) > 0;
  });
}

}  // namespace

std::optional<uint32_t> value_of(const nic::Packet& packet, Field field) {
  const bool transport = transport_is_reachable(packet);
  const bool tcp = transport && packet.is_tcp();
  const bool ports = tcp || (transport && packet.is_udp());
  switch (field) {
    case Field::kProtocol:
      return packet.next_header;
    case Field::kLaterFragment:
      return value_if(packet.destination.is_v4(), packet.fragment == nic::Fragment::kLater ? 1 : 0);
    case Field::kSourcePort:
      return value_if(ports, packet.source_port);
    case Field::kDestinationPort:
      return value_if(ports, packet.destination_port);
    case Field::kTcpFlags:
      return value_if(tcp, packet.tcp_flags);
    case Field::kTcpHeaderLength:
      return value_if(tcp, packet.tcp_header_length);
    case Field::kTcpFirstOption:
      return value_if(tcp && packet.tcp_header_length > 20, packet.first_option);
    case Field::kTcpWindow:
      return value_if(tcp, packet.window);
    case Field::kIcmpType:
      return value_if(transport && packet.is_icmp(), packet.type);
    case Field::kIcmpCode:
      return value_if(transport && packet.is_icmp(), packet.code);
    case Field::kLength:
      return packet.length;
    case Field::kTtl:
      return packet.ttl;
  }
  return std::nullopt;
}

bool Condition::holds(const nic::Packet& packet) const {
  const auto value = value_of(packet, field);
  return value && std::any_of(ranges.begin(), ranges.end(),
                              [&](const Range& range) { return range.contains(*value); });
}

bool Match::matches(const nic::Packet& packet) const {
  return destination.contains(packet.destination) && !packet.is_arp && !framing.opaque &&
         packet.framing == framing && (!source_mac || *source_mac == packet.source_mac) &&
         std::all_of(conditions.begin(), conditions.end(),
                     [&](const Condition& condition) { return condition.holds(packet); }) &&
         (sources.empty() || listed(sources, packet.source)) &&
         (!source_net || source_net->contains(packet.source)) &&
         !listed(spared_sources, packet.source) &&
         (!nic::may_be_tunnel(packet) || framing.tunnel != nic::Tunnel::kNone || is_outer());
}

bool Match::matches(const nic::Frame& frame) const {
  nic::Packet packet;
  nic::Bytes payload;
  const auto parse = is_outer() ? nic::parse_outer : nic::parse;
  return parse(frame, packet, payload) == nic::ParseOutcome::kParsed && matches(packet);
}

bool Match::is_outer() const {
  if (headers == Headers::kOuter) return true;
  return framing.tunnel == nic::Tunnel::kNone &&
         (names_any(find(Field::kProtocol), kTunnelProtocols) ||
          (is_only(nic::protocol::kUdp) && names_any(find(Field::kDestinationPort), kTunnelPorts)));
}

bool Match::is_only(uint32_t protocol) const {
  const Condition* condition = find(Field::kProtocol);
  return condition != nullptr && condition->ranges.size() == 1 &&
         condition->ranges.front() == Range{protocol, protocol};
}

const Condition* Match::find(Field field) const {
  for (const Condition& condition : conditions) {
    if (condition.field == field) return &condition;
  }
  return nullptr;
}

void Match::set(Condition condition) {
  const auto place = std::find_if(conditions.begin(), conditions.end(),
                                  [&](const Condition& c) { return c.field >= condition.field; });
  if (place != conditions.end() && place->field == condition.field) {
    *place = std::move(condition);
  } else {
    conditions.insert(place, std::move(condition));
  }
}

std::string_view name(Action action) {
  constexpr std::array<std::string_view, 5> kNames{"drop", "rate_limit", "challenge", "prioritize",
                                                   "reroute"};
  return kNames[static_cast<size_t>(action)];
}

}  // namespace ganglion::rules
