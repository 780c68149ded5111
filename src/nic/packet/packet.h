#pragma once

#include <array>
#include <cstdint>

#include "nic/address.h"

namespace ganglion::nic {

namespace protocol {
constexpr uint8_t kIcmp = 1;
constexpr uint8_t kIpv4 = 4;
constexpr uint8_t kTcp = 6;
constexpr uint8_t kUdp = 17;
constexpr uint8_t kIpv6 = 41;
constexpr uint8_t kIpv6Fragment = 44;
constexpr uint8_t kGre = 47;
constexpr uint8_t kEsp = 50;
constexpr uint8_t kIcmpv6 = 58;
}  // namespace protocol

namespace tcp {
constexpr uint8_t kFin = 0x01;
constexpr uint8_t kSyn = 0x02;
constexpr uint8_t kRst = 0x04;
constexpr uint8_t kPush = 0x08;
constexpr uint8_t kAck = 0x10;
}  // namespace tcp

// What a flow record or a cut sample does not say about a packet.
namespace lacks {
constexpr uint8_t kPorts = 0x01;
constexpr uint8_t kTcpFlags = 0x02;
constexpr uint8_t kIcmpType = 0x04;
// All else but addresses and protocol: exact length, TTL, fragments, TCP header, MAC and framing.
constexpr uint8_t kDetail = 0x08;
}  // namespace lacks

constexpr uint16_t kVxlanPort = 4789;
constexpr uint16_t kGenevePort = 6081;
constexpr uint16_t kGtpPort = 2152;

enum class Tunnel : uint8_t { kNone, kIpInIp, kGre, kErspan, kVxlan, kGeneve, kGtp };

// What wraps the innermost IP header. The tunnel described is the outermost one.
struct Framing {
  uint32_t tunnel_id = 0;     // VNI or GRE key. GTP's id names a subscriber, so it is left out.
  uint16_t inner_offset = 0;  // From the outermost IP header to the innermost.
  std::array<uint16_t, 3> vlans{};
  uint8_t vlan_count = 0;
  uint8_t mpls_count = 0;
  Tunnel tunnel = Tunnel::kNone;
  uint8_t tunnel_offset = 0;  // From the outermost IP header to its payload.
  uint8_t id_offset = 0;      // From the same header to the word that holds the id; 0 if none.
  bool outer_is_v6 = false;
  bool pppoe = false;
  bool opaque = false;  // A wrapping that no filter can follow, such as LLC/SNAP.

  bool operator==(const Framing&) const = default;
};

enum class Fragment : uint8_t { kWhole, kFirst, kLater };

// The innermost headers of a frame. For ARP the addresses are the sender's and the target's, and
// `source_mac` is the address that the sender claims.
struct Packet {
  Address source;
  Address destination;
  Framing framing;
  uint32_t wire_length = 0;
  uint32_t fragment_id = 0;
  uint32_t sequence = 0;
  uint32_t acknowledgement = 0;
  uint32_t first_option = 0;  // The first four bytes of the TCP options.
  uint16_t length = 0;        // Of the IP packet with its header, as the header states it.
  uint16_t payload_length = 0;
  uint16_t source_port = 0;
  uint16_t destination_port = 0;
  uint16_t window = 0;
  Mac source_mac{};  // Zero unless the link is Ethernet.
  uint8_t protocol = 0;
  uint8_t next_header = 0;  // Differs from `protocol` behind IPv6 extension headers.
  uint8_t ttl = 0;
  uint8_t tcp_flags = 0;
  uint8_t tcp_header_length = 0;
  uint8_t type = 0;  // ICMP type or ARP operation.
  uint8_t code = 0;
  Fragment fragment = Fragment::kWhole;
  bool has_transport = false;  // False for later fragments and headers that were cut.
  bool has_ip_options = false;
  bool is_arp = false;
  bool to_group_mac = false;
  uint8_t lacks = 0;  // Bits from `lacks`. No rule may rest on those fields.

  bool is_tcp() const { return protocol == protocol::kTcp; }
  bool is_udp() const { return protocol == protocol::kUdp; }
  bool is_icmp() const {
    return protocol == (destination.is_v4() ? protocol::kIcmp : protocol::kIcmpv6);
  }
  bool is_echo_request() const {
    return has_transport && is_icmp() && type == (destination.is_v4() ? 8 : 128);
  }
  bool is_echo_reply() const {
    return has_transport && is_icmp() && type == (destination.is_v4() ? 0 : 129);
  }
};

}  // namespace ganglion::nic
