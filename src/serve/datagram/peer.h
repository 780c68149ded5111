#pragma once

#include <array>

#include "nic/address.h"

namespace ganglion::datagram {

struct Endpoint {
  nic::Address address;
  uint16_t port = 0;

  bool operator==(const Endpoint&) const = default;
};

// Where a datagram came from, and the way back.
struct Peer {
  Endpoint remote;
  size_t listener = 0;  // Which of the server's endpoints it came to.
  uint32_t scope = 0;   // For a kernel socket: the interface of a link-local address.
  nic::Mac mac{};       // For a port: the last hop, and the frame's VLAN tags.
  std::array<uint8_t, 8> tags{};
  uint8_t tags_size = 0;
};

}  // namespace ganglion::datagram
