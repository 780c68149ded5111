#pragma once

#include <sys/socket.h>

#include <string>

#include "base/status.h"

namespace ganglion::datagram {

constexpr uint16_t kDefaultPort = 11435;

struct SocketAddress {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;

  sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage); }
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage); }
};

// "HOST", "HOST:PORT", an IPv6 address, or "[IPv6]:PORT". Of a name's addresses, IPv4 comes first.
Result<SocketAddress> resolve(const std::string& text);

}  // namespace ganglion::datagram
