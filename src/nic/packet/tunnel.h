#pragma once

#include <optional>

#include "nic/packet/link_layer.h"

namespace ganglion::nic {

struct TunnelContent {
  Tunnel kind = Tunnel::kNone;
  Layer inner;
  uint32_t id = 0;
  const uint8_t* id_word = nullptr;
};

inline bool may_be_tunnel(const Packet& packet) {
  if (packet.is_udp()) {
    const uint16_t port = packet.destination_port;
    return port == kVxlanPort || port == kGenevePort || port == kGtpPort;
  }
  return packet.protocol == protocol::kGre || packet.protocol == protocol::kIpv4 ||
         packet.protocol == protocol::kIpv6;
}

// `payload` follows the packet's UDP header, or its IP header when it has no UDP.
std::optional<TunnelContent> open_tunnel(const Packet& packet, Bytes payload);

}  // namespace ganglion::nic
