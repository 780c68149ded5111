#include "rules/rule.h"

#include <algorithm>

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
         !listed(spared_sources, packet.source);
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
  constexpr std::array<std::string_view, 3> kNames{"drop", "rate_limit", "challenge"};
  return kNames[static_cast<size_t>(action)];
}

}  // namespace ganglion::rules
