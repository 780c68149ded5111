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
};

// For wrappings that leave the IP version to the header itself.
Layer by_ip_version(Bytes bytes);

// Removes the header of the frame's link type.
ParseOutcome strip_link_header(const Frame& frame, Layer& layer, Packet& packet);

// Removes VLAN, MPLS, PPPoE, SNAP and inner Ethernet headers until IP or ARP is left.
ParseOutcome strip_tags(Layer& layer, Framing& framing);

}  // namespace ganglion::nic
