#include "nic/packet/tunnel.h"

namespace ganglion::nic {
namespace {

constexpr uint16_t kErspan1Or2 = 0x88be;
constexpr uint16_t kErspan3 = 0x22eb;
constexpr int kMaxGtpExtensions = 8;

std::optional<TunnelContent> open_gre(Bytes bytes) {
  if (bytes.size() < 4 || (bytes[0] & 0x40) != 0 || (bytes[1] & 7) > 1) return std::nullopt;
  const bool has_checksum = (bytes[0] & 0x80) != 0;
  const bool has_key = (bytes[0] & 0x20) != 0;
  const bool has_sequence = (bytes[0] & 0x10) != 0;
  const bool is_pptp = (bytes[1] & 7) == 1;
  const bool has_ack = is_pptp && (bytes[1] & 0x80) != 0;
  const size_t key_at = has_checksum ? 8 : 4;
  const size_t size = key_at + (has_key ? 4 : 0) + (has_sequence ? 4 : 0) + (has_ack ? 4 : 0);
  if (bytes.size() < size) return std::nullopt;

  TunnelContent content{Tunnel::kGre, {bytes.subspan(size), load_be16(&bytes[2])}};
  // PPTP puts the payload's length in the key.
  if (has_key && !is_pptp) {
    content.id_word = &bytes[key_at];
    content.id = load_be32(content.id_word);
  }
  const auto [rest, type] = content.inner;
  if (type == kErspan1Or2 || type == kErspan3) {
    size_t header = has_sequence ? 8 : 0;
    if (type == kErspan3) header = rest.size() >= 12 && (rest[11] & 1) != 0 ? 20 : 12;
    content.kind = Tunnel::kErspan;
    content.inner = {after(rest, header), ether_type::kEthernet};
  }
  return content;
}

std::optional<TunnelContent> open_gtp(Bytes bytes) {
  constexpr uint8_t kUserData = 0xff;
  if (bytes[0] >> 4 != 3 || bytes[1] != kUserData) return std::nullopt;
  size_t size = (bytes[0] & 7) != 0 ? 12 : 8;
  // Each extension's type is the last byte of what precedes it.
  for (int count = 0; (bytes[0] & 4) != 0; ++count) {
    if (size >= bytes.size() || count == kMaxGtpExtensions) return std::nullopt;
    if (bytes[size - 1] == 0) break;
    size += size_t{bytes[size]} * 4;
  }
  return TunnelContent{Tunnel::kGtp, by_ip_version(after(bytes, size))};
}

}  // namespace

std::optional<TunnelContent> open_tunnel(const Packet& packet, Bytes payload) {
  if (packet.protocol == protocol::kGre) return open_gre(payload);
  if (!packet.is_udp()) return TunnelContent{Tunnel::kIpInIp, by_ip_version(payload)};
  if (payload.size() < 8) return std::nullopt;
  if (packet.destination_port == kGtpPort) return open_gtp(payload);

  TunnelContent content{Tunnel::kVxlan,
                        {payload.subspan(8), ether_type::kEthernet},
                        load_be32(&payload[4]) >> 8,
                        &payload[4]};
  if (packet.destination_port == kVxlanPort) {
    return (payload[0] & 0x08) != 0 ? std::optional(content) : std::nullopt;
  }
  if (payload[0] >> 6 != 0) return std::nullopt;
  content.kind = Tunnel::kGeneve;
  content.inner = {after(payload, 8 + size_t{payload[0]} * 4), load_be16(&payload[2])};
  return content;
}

}  // namespace ganglion::nic
