#include "nic/packet/builder.h"

#include <algorithm>

#include "nic/packet/link_layer.h"

namespace ganglion::nic {
namespace {

// Builds a frame from the inside out.
class Wrapper {
 public:
  struct Field {
    int size;
    uint64_t value;
  };

  Wrapper(Bytes payload, size_t stated_size)
      : reversed_(payload.rbegin(), payload.rend()),
        missing_(stated_size - std::min(stated_size, payload.size())) {}

  size_t size() const { return reversed_.size() + missing_; }

  void prepend(std::initializer_list<Field> fields) {
    for (auto field = std::rbegin(fields); field != std::rend(fields); ++field) {
      for (int i = 0; i < field->size; ++i) {
        reversed_.push_back(static_cast<uint8_t>(field->value >> (8 * i)));
      }
    }
  }

  BuiltFrame finish() const {
    return {{reversed_.rbegin(), reversed_.rend()}, static_cast<uint32_t>(size())};
  }

 private:
  std::vector<uint8_t> reversed_;
  size_t missing_;
};

uint64_t as_number(const Mac& mac) {
  return uint64_t{load_be16(mac.data())} << 32 | load_be32(&mac[2]);
}

void add_transport(Wrapper& frame, const Packet& p) {
  if (p.fragment == Fragment::kLater) return;
  if (p.is_udp()) {
    frame.prepend({{2, p.source_port}, {2, p.destination_port}, {2, frame.size() + 8}, {2, 0}});
  } else if (p.is_icmp()) {
    frame.prepend({{1, p.type}, {1, p.code}, {6, 0}});
  } else if (p.is_tcp()) {
    constexpr uint32_t kNoOperations = 0x01010101;
    const uint64_t words = std::max(p.tcp_header_length / 4, 5);
    for (uint64_t word = words; word > 5; --word) {
      frame.prepend({{4, word == 6 ? p.first_option : kNoOperations}});
    }
    frame.prepend({{1, words << 4}, {1, p.tcp_flags}, {2, p.window}, {4, 0}});
    frame.prepend({{4, p.sequence}, {4, p.acknowledgement}});
    frame.prepend({{2, p.source_port}, {2, p.destination_port}});
  }
}

// Returns the EtherType.
uint16_t add_ip(Wrapper& frame, const Packet& p) {
  const uint64_t offset = p.fragment == Fragment::kLater ? 185 : 0;
  const uint64_t more = p.fragment == Fragment::kFirst ? 1 : 0;
  if (p.destination.is_v4()) {
    const uint64_t first = 0x45000000 | ((frame.size() + 20) & 0xffff);
    const uint64_t second = (p.fragment_id & 0xffff) << 16 | more << 13 | offset;
    const uint64_t third = uint64_t{p.ttl} << 8 | p.protocol;
    const uint64_t sum = first + second + third + p.source.words()[3] + p.destination.words()[3];
    const uint64_t checksum = 0xffff - ((sum - 1) % 0xffff + 1);
    frame.prepend({{4, p.source.low}, {4, p.destination.low}});
    frame.prepend({{4, first}, {4, second}, {2, third}, {2, checksum}});
    return ether_type::kIpv4;
  }
  uint8_t next = p.protocol;
  if (p.fragment != Fragment::kWhole) {
    frame.prepend({{1, next}, {1, 0}, {2, offset << 3 | more}, {4, p.fragment_id}});
    next = protocol::kIpv6Fragment;
  }
  const size_t size = frame.size();
  frame.prepend({{8, p.destination.high}, {8, p.destination.low}});
  frame.prepend({{8, p.source.high}, {8, p.source.low}});
  frame.prepend({{4, 0x60000000}, {2, size}, {1, next}, {1, p.ttl}});
  return ether_type::kIpv6;
}

uint16_t add_arp(Wrapper& frame, const Packet& p) {
  frame.prepend({{6, as_number(p.source_mac)}, {4, p.source.low}, {6, 0}, {4, p.destination.low}});
  frame.prepend({{6, 0x000108000604}, {2, p.type}});
  return ether_type::kArp;
}

void add_ethernet(Wrapper& frame, const Packet& p, uint16_t type) {
  const uint64_t destination = p.to_group_mac ? 0xffffffffffff : 0x020000000001;
  frame.prepend({{6, destination}, {6, as_number(p.source_mac)}, {2, type}});
}

uint16_t add_tunnel(Wrapper& frame, const Packet& p, uint16_t type) {
  const Framing& framing = p.framing;
  const Address end =
      framing.outer_is_v6 ? Address{0x20010db8ffff0000, 1} : Address::v4(0xc6120001);
  Packet outer{.source = end, .destination = end.plus(1), .source_port = 50000, .ttl = 64};
  outer.protocol = protocol::kUdp;
  switch (framing.tunnel) {
    case Tunnel::kNone:
      return type;
    case Tunnel::kIpInIp:
      outer.protocol = type == ether_type::kIpv4 ? protocol::kIpv4 : protocol::kIpv6;
      break;
    case Tunnel::kGre:
      frame.prepend({{2, 0x2000}, {2, type}, {4, framing.tunnel_id}});
      outer.protocol = protocol::kGre;
      break;
    case Tunnel::kErspan:
      add_ethernet(frame, p, type);
      frame.prepend({{4, 0x100088be}, {4, 0}, {8, 1ULL << 60}});
      outer.protocol = protocol::kGre;
      break;
    case Tunnel::kVxlan:
      add_ethernet(frame, p, type);
      frame.prepend({{4, 0x08000000}, {3, framing.tunnel_id}, {1, 0}});
      outer.destination_port = kVxlanPort;
      break;
    case Tunnel::kGeneve:
      add_ethernet(frame, p, type);
      frame.prepend({{4, ether_type::kEthernet}, {3, framing.tunnel_id}, {1, 0}});
      outer.destination_port = kGenevePort;
      break;
    case Tunnel::kGtp:
      frame.prepend({{2, 0x30ff}, {2, frame.size()}, {4, 1}});
      outer.destination_port = kGtpPort;
      break;
  }
  add_transport(frame, outer);
  return add_ip(frame, outer);
}

uint16_t add_tags(Wrapper& frame, const Framing& framing, uint16_t type) {
  if (framing.pppoe) {
    frame.prepend({{2, type == ether_type::kIpv4 ? 0x21U : 0x57U}});
    frame.prepend({{4, 0x11000001}, {2, frame.size()}});
    type = 0x8864;
  }
  for (int label = 0; label < framing.mpls_count; ++label) {
    frame.prepend({{2, 16}, {1, label == 0 ? 1U : 0U}, {1, 64}});
    type = 0x8847;
  }
  for (size_t tag = framing.vlan_count; tag > 0; --tag) {
    frame.prepend({{2, framing.vlans[tag - 1]}, {2, type}});
    type = 0x8100;
  }
  return type;
}

}  // namespace

BuiltFrame build_frame(const Packet& packet, Bytes payload) {
  Wrapper frame(payload.first(std::min<size_t>(payload.size(), packet.payload_length)),
                packet.payload_length);
  add_transport(frame, packet);
  const uint16_t type = packet.is_arp ? add_arp(frame, packet) : add_ip(frame, packet);
  add_ethernet(frame, packet, add_tags(frame, packet.framing, add_tunnel(frame, packet, type)));
  return frame.finish();
}

}  // namespace ganglion::nic
