#pragma once

#include "nic/packet/parser.h"

namespace ganglion::nic {

namespace ether_type {
constexpr uint16_t kIpv4 = 0x0800;
constexpr uint16_t kArp = 0x0806;
constexpr uint16_t kIpv6 = 0x86dd;
constexpr uint16_t kEthernet = 0x6558;
constexpr uint16_t kPpp = 0x880b;
}  // namespace ether_type

constexpr size_t kEthernetHeaderSize = 14;

// Bytes, and the EtherType that says what they are.
struct Layer {
  Bytes bytes;
  uint16_t type = 0;

  bool is_network() const {
    return type == ether_type::kIpv4 || type == ether_type::kIpv6 || type == ether_type::kArp;
  }
};

// For wrappings that leave the IP version to the header itself.
Layer by_ip_version(Bytes bytes);

// `bytes` must hold a whole header.
inline Layer strip_ethernet(Bytes bytes, Packet& packet) {
  packet.to_group_mac = (bytes[0] & 1) != 0;
  std::memcpy(packet.source_mac.data(), &bytes[6], packet.source_mac.size());
  return {bytes.subspan(kEthernetHeaderSize), load_be16(&bytes[12])};
}

// Removes the header of the frame's link type.
ParseOutcome strip_link_header(const Frame& frame, Layer& layer, Packet& packet);

// Removes VLAN, MPLS, PPPoE, SNAP and inner Ethernet headers until IP or ARP is left.
ParseOutcome strip_tags(Layer& layer, Framing& framing);

}  // namespace ganglion::nic
