#include "nic/packet/parser.h"

#include <algorithm>

#include "nic/packet/link_layer.h"
#include "nic/packet/tunnel.h"

namespace ganglion::nic {
namespace {

constexpr int kMaxExtensionHeaders = 8;

// What follows an IP header: the captured part, and the size that the header states.
struct Body {
  Bytes bytes;
  size_t stated_size = 0;
};

[[gnu::always_inline]] inline Body body_of(Bytes packet, size_t header_size, size_t stated_size) {
  return {after(packet.first(std::min(packet.size(), stated_size)), header_size),
          stated_size - header_size};
}

Fragment fragment_kind(bool has_offset, bool more_follow) {
  if (has_offset) return Fragment::kLater;
  return more_follow ? Fragment::kFirst : Fragment::kWhole;
}

[[gnu::always_inline]] inline ParseOutcome parse_ipv4(Bytes bytes, Packet& packet, Body& body) {
  if (bytes.size() < 20) return ParseOutcome::kCutShort;
  const size_t header_size = size_t{bytes[0] & 15U} * 4;
  packet.length = load_be16(&bytes[2]);
  // Segmentation offload leaves the length at zero.
  const size_t size = packet.length != 0 ? packet.length : packet.wire_length;
  if (bytes[0] >> 4 != 4 || header_size < 20 || size < header_size) return ParseOutcome::kMalformed;
  const uint16_t fragment = load_be16(&bytes[6]);
  packet.fragment = fragment_kind((fragment & 0x1fff) != 0, (fragment & 0x2000) != 0);
  packet.fragment_id = load_be16(&bytes[4]);
  packet.ttl = bytes[8];
  packet.protocol = packet.next_header = bytes[9];
  packet.source = Address::v4(load_be32(&bytes[12]));
  packet.destination = Address::v4(load_be32(&bytes[16]));
  packet.has_ip_options = header_size > 20;
  body = body_of(bytes, header_size, size);
  return ParseOutcome::kParsed;
}

bool is_extension_header(uint8_t next) {
  constexpr uint8_t kHopByHop = 0;
  constexpr uint8_t kRouting = 43;
  constexpr uint8_t kDestinationOptions = 60;
  return next == kHopByHop || next == kRouting || next == kDestinationOptions ||
         next == protocol::kIpv6Fragment;
}

[[gnu::always_inline]] inline ParseOutcome parse_ipv6(Bytes bytes, Packet& packet, Body& body) {
  if (bytes.size() < 40) return ParseOutcome::kCutShort;
  packet.source = {load_be64(&bytes[8]), load_be64(&bytes[16])};
  packet.destination = {load_be64(&bytes[24]), load_be64(&bytes[32])};
  if (bytes[0] >> 4 != 6 || packet.destination.is_v4()) return ParseOutcome::kMalformed;
  const size_t size = size_t{40} + load_be16(&bytes[4]);
  packet.length = static_cast<uint16_t>(std::min<size_t>(size, UINT16_MAX));
  packet.protocol = packet.next_header = bytes[6];
  packet.ttl = bytes[7];

  // A chain that is cut or too long still names its victim, so the packet is kept.
  size_t offset = 40;
  for (int count = 0; count < kMaxExtensionHeaders && is_extension_header(packet.protocol) &&
                      packet.fragment != Fragment::kLater && offset + 8 <= bytes.size();
       ++count) {
    const uint8_t* header = &bytes[offset];
    if (packet.protocol == protocol::kIpv6Fragment) {
      packet.fragment = fragment_kind(load_be16(header + 2) >> 3 != 0, (header[3] & 1) != 0);
      packet.fragment_id = load_be32(header + 4);
      offset += 8;
    } else {
      offset += (size_t{header[1]} + 1) * 8;
    }
    packet.protocol = header[0];
  }
  body = body_of(bytes, std::min(offset, size), size);
  return ParseOutcome::kParsed;
}

ParseOutcome parse_arp(Bytes bytes, Packet& packet) {
  if (bytes.size() < 28) return ParseOutcome::kCutShort;
  if (load_be32(&bytes[2]) != 0x08000604) return ParseOutcome::kNotIp;
  packet.is_arp = true;
  packet.type = bytes[7];
  std::memcpy(packet.source_mac.data(), &bytes[8], packet.source_mac.size());
  packet.source = Address::v4(load_be32(&bytes[14]));
  packet.destination = Address::v4(load_be32(&bytes[24]));
  return ParseOutcome::kParsed;
}

// Returns the size of the transport header, or 0 if there is none to read.
[[gnu::always_inline]] inline size_t parse_transport(Bytes bytes, Packet& packet) {
  if (packet.fragment == Fragment::kLater) return 0;
  if (packet.is_icmp() && bytes.size() >= 8) {
    packet.type = bytes[0];
    packet.code = bytes[1];
    return 8;
  }
  if (bytes.size() < (packet.is_tcp() ? 16U : 4U) || !(packet.is_tcp() || packet.is_udp()))
    return 0;
  packet.source_port = load_be16(bytes.data());
  packet.destination_port = load_be16(&bytes[2]);
  if (packet.is_udp()) return 8;
  packet.sequence = load_be32(&bytes[4]);
  packet.acknowledgement = load_be32(&bytes[8]);
  packet.tcp_header_length = static_cast<uint8_t>((bytes[12] >> 4) * 4);
  packet.tcp_flags = bytes[13];
  packet.window = load_be16(&bytes[14]);
  if (packet.tcp_header_length > 20 && bytes.size() >= 24) {
    packet.first_option = load_be32(&bytes[20]);
  }
  return std::max<size_t>(packet.tcp_header_length, 20);
}

[[gnu::always_inline]] inline ParseOutcome parse_network(const Layer& layer, Packet& packet,
                                                         Body& body, Bytes& payload) {
  payload = {};
  if (layer.type == ether_type::kArp) return parse_arp(layer.bytes, packet);
  const ParseOutcome outcome = layer.type == ether_type::kIpv4
                                   ? parse_ipv4(layer.bytes, packet, body)
                                   : parse_ipv6(layer.bytes, packet, body);
  if (outcome != ParseOutcome::kParsed) return outcome;
  const size_t header_size = parse_transport(body.bytes, packet);
  packet.has_transport = header_size != 0;
  packet.payload_length =
      static_cast<uint16_t>(body.stated_size - std::min(header_size, body.stated_size));
  payload = after(body.bytes, header_size);
  return outcome;
}

// Replaces `packet` by what it carries, for as long as that can be decoded.
[[gnu::noinline]] void enter_tunnels(const uint8_t* outermost, Body body, Packet& packet,
                                     Bytes& payload) {
  for (int depth = 0; depth < kMaxTunnelDepth; ++depth) {
    if (packet.fragment == Fragment::kLater || !may_be_tunnel(packet)) return;
    auto content = open_tunnel(packet, payload);
    Framing inner_tags;
    if (!content || strip_tags(content->inner, inner_tags) != ParseOutcome::kParsed) return;

    Packet inner{.framing = packet.framing, .wire_length = packet.wire_length};
    Body inner_body;
    Bytes inner_payload;
    if (parse_network(content->inner, inner, inner_body, inner_payload) != ParseOutcome::kParsed) {
      return;
    }
    Framing& framing = inner.framing;
    if (depth == 0) {
      framing.tunnel = content->kind;
      framing.tunnel_id = content->id;
      framing.outer_is_v6 = !packet.destination.is_v4();
      framing.opaque |= packet.next_header != packet.protocol;
      framing.tunnel_offset = static_cast<uint8_t>(body.bytes.data() - outermost);
      if (content->id_word != nullptr) {
        framing.id_offset = static_cast<uint8_t>(content->id_word - outermost);
      }
    }
    framing.inner_offset = static_cast<uint16_t>(content->inner.bytes.data() - outermost);
    if (inner.is_arp) inner.to_group_mac = inner.type == 1 || inner.source == inner.destination;
    packet = inner;
    body = inner_body;
    payload = inner_payload;
  }
}

}  // namespace

// Not const, or the compiler would turn its copy back into zeroing.
Packet blank_packet;

std::string_view name(ParseOutcome outcome) {
  constexpr std::array<std::string_view, kParseOutcomeCount> kNames{
      "parsed", "unknown_link_type", "not_ip", "cut_short", "malformed"};
  return kNames[static_cast<size_t>(outcome)];
}

template <bool kOpensTunnels>
[[gnu::always_inline]] inline ParseOutcome parse_frame(const Frame& frame, Packet& packet,
                                                       Bytes& payload) {
  // Copying a blank is several times faster than the string instruction that zeroing compiles to.
  packet = blank_packet;
  packet.wire_length = frame.wire_length;
  Layer layer;
  if (frame.link == LinkType::kEthernet && frame.bytes.size() >= kEthernetHeaderSize) {
    layer = strip_ethernet(frame.bytes, packet);
  }
  if (!layer.is_network()) [[unlikely]] {
    // A separate variable, so that the common path keeps its layer in registers.
    Layer wrapped;
    ParseOutcome outcome = strip_link_header(frame, wrapped, packet);
    if (outcome == ParseOutcome::kParsed) outcome = strip_tags(wrapped, packet.framing);
    if (outcome != ParseOutcome::kParsed) return outcome;
    layer = wrapped;
  }
  Body body;
  const ParseOutcome outcome = parse_network(layer, packet, body, payload);
  if (kOpensTunnels && outcome == ParseOutcome::kParsed && may_be_tunnel(packet)) {
    enter_tunnels(layer.bytes.data(), body, packet, payload);
  }
  return outcome;
}

ParseOutcome parse(const Frame& frame, Packet& packet, Bytes& payload) {
  return parse_frame<true>(frame, packet, payload);
}

ParseOutcome parse_outer(const Frame& frame, Packet& packet, Bytes& payload) {
  return parse_frame<false>(frame, packet, payload);
}

}  // namespace ganglion::nic
