#include "agent/twin/fit.h"

#include <algorithm>

namespace ganglion::agent {

bool lacks(const nic::Packet& packet, rules::Field field) {
  using rules::Field;
  switch (field) {
    case Field::kProtocol:
      return false;
    case Field::kSourcePort:
    case Field::kDestinationPort:
      return (packet.lacks & nic::lacks::kPorts) != 0;
    case Field::kTcpFlags:
      return (packet.lacks & nic::lacks::kTcpFlags) != 0;
    case Field::kIcmpType:
    case Field::kIcmpCode:
      return (packet.lacks & nic::lacks::kIcmpType) != 0;
    default:
      return (packet.lacks & nic::lacks::kDetail) != 0;
  }
}

Fit fit(const rules::Match& match, const nic::Packet& packet) {
  const auto is_open = [&](const rules::Condition& c) { return lacks(packet, c.field); };
  const bool link_is_open = (packet.lacks & nic::lacks::kDetail) != 0 &&
                            (match.source_mac || match.framing != packet.framing);
  if (!link_is_open && std::none_of(match.conditions.begin(), match.conditions.end(), is_open)) {
    return match.matches(packet) ? Fit::kYes : Fit::kNo;
  }
  rules::Match rest = match;
  std::erase_if(rest.conditions, is_open);
  if (link_is_open) {
    rest.source_mac.reset();
    rest.framing = packet.framing;
  }
  return rest.matches(packet) ? Fit::kMaybe : Fit::kNo;
}

}  // namespace ganglion::agent
