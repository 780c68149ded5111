#include "nic/packet/link_layer.h"

namespace ganglion::nic {
namespace {

constexpr int kMaxTags = 12;
constexpr uint16_t kMaxLengthField = 1500;

bool is_vlan(uint16_t type) { return type == 0x8100 || type == 0x88a8 || type == 0x9100; }
bool is_mpls(uint16_t type) { return type == 0x8847 || type == 0x8848; }
bool is_pppoe(uint16_t type) { return type == 0x8864; }

ParseOutcome take_header(Layer& layer, size_t size, size_t type_offset) {
  if (layer.bytes.size() < size) return ParseOutcome::kCutShort;
  layer = {layer.bytes.subspan(size), load_be16(&layer.bytes[type_offset])};
  return ParseOutcome::kParsed;
}

// Address and control bytes may be left out, and the protocol may be cut to one byte.
Layer inside_ppp(Bytes bytes) {
  if (bytes.size() >= 2 && bytes[0] == 0xff && bytes[1] == 0x03) bytes = bytes.subspan(2);
  if (!bytes.empty() && bytes[0] == 0) bytes = bytes.subspan(1);
  if (bytes.empty() || (bytes[0] != 0x21 && bytes[0] != 0x57)) return {bytes, UINT16_MAX};
  return by_ip_version(bytes.subspan(1));
}

// Below the last label comes IP, or a pseudowire's control word and Ethernet.
Layer inside_label(Layer layer, Framing& framing) {
  ++framing.mpls_count;
  const Bytes rest = layer.bytes.subspan(4);
  if ((layer.bytes[2] & 1) == 0) return {rest, layer.type};
  if (rest.empty() || rest[0] >> 4 != 0) return by_ip_version(rest);
  framing.opaque = true;
  return {after(rest, 4), ether_type::kEthernet};
}

ParseOutcome strip_one(Layer& layer, Framing& framing) {
  const Bytes bytes = layer.bytes;
  if (layer.type == ether_type::kEthernet) return take_header(layer, kEthernetHeaderSize, 12);
  if (layer.type <= kMaxLengthField) {
    if (bytes.size() < 8 || load_be32(bytes.data()) != 0xaaaa0300) return ParseOutcome::kNotIp;
    framing.opaque = true;
    return take_header(layer, 8, 6);
  }
  if (is_pppoe(layer.type)) {
    framing.pppoe = true;
    layer = inside_ppp(after(bytes, 6));
  } else if (layer.type == ether_type::kPpp) {
    layer = inside_ppp(bytes);
  } else if (!is_vlan(layer.type) && !is_mpls(layer.type)) {
    return ParseOutcome::kNotIp;
  } else if (bytes.size() < 4) {
    return ParseOutcome::kCutShort;
  } else if (is_mpls(layer.type)) {
    layer = inside_label(layer, framing);
  } else {
    if (framing.vlan_count < framing.vlans.size()) {
      framing.vlans[framing.vlan_count++] = load_be16(bytes.data()) & 0xfff;
    } else {
      framing.opaque = true;
    }
    return take_header(layer, 4, 2);
  }
  return ParseOutcome::kParsed;
}

}  // namespace

Layer by_ip_version(Bytes bytes) {
  // Empty input is passed on as IPv4, whose decoder reports it as cut.
  const int version = bytes.empty() ? 4 : bytes[0] >> 4;
  if (version != 4 && version != 6) return {bytes, UINT16_MAX};
  return {bytes, version == 4 ? ether_type::kIpv4 : ether_type::kIpv6};
}

ParseOutcome strip_link_header(const Frame& frame, Layer& layer, Packet& packet) {
  layer.bytes = frame.bytes;
  switch (frame.link) {
    case LinkType::kEthernet:
      if (frame.bytes.size() < kEthernetHeaderSize) return ParseOutcome::kCutShort;
      layer = strip_ethernet(frame.bytes, packet);
      return ParseOutcome::kParsed;
    case LinkType::kLinuxCooked:
      // Packet types 1 and 2 are broadcast and multicast.
      packet.to_group_mac = frame.bytes.size() > 1 && (frame.bytes[1] == 1 || frame.bytes[1] == 2);
      return take_header(layer, 16, 14);
    case LinkType::kLinuxCooked2:
      packet.to_group_mac =
          frame.bytes.size() > 10 && (frame.bytes[10] == 1 || frame.bytes[10] == 2);
      return take_header(layer, 20, 0);
    case LinkType::kNull:
    case LinkType::kLoop:
      layer = by_ip_version(after(frame.bytes, 4));
      return ParseOutcome::kParsed;
    case LinkType::kRawLegacy:
    case LinkType::kRaw:
    case LinkType::kIpv4:
    case LinkType::kIpv6:
      layer = by_ip_version(frame.bytes);
      return ParseOutcome::kParsed;
  }
  return ParseOutcome::kUnknownLinkType;
}

ParseOutcome strip_tags(Layer& layer, Framing& framing) {
  for (int tags = 0; tags <= kMaxTags; ++tags) {
    if (layer.is_network()) return ParseOutcome::kParsed;
    if (const auto outcome = strip_one(layer, framing); outcome != ParseOutcome::kParsed) {
      return outcome;
    }
  }
  return ParseOutcome::kMalformed;
}

}  // namespace ganglion::nic
