#include "serve/datagram/protocol/socket_address.h"

#include <netdb.h>

#include <charconv>
#include <cstring>

namespace ganglion::datagram {

Result<SocketAddress> resolve(const std::string& text) {
  std::string host = text;
  uint16_t port = kDefaultPort;
  const size_t colon = text.rfind(':');
  if (colon != std::string::npos && (text.find(':') == colon || text[colon - 1] == ']')) {
    const auto [end, error] = std::from_chars(&text[colon + 1], text.data() + text.size(), port);
    if (error != std::errc() || *end != 0 || port == 0) {
      return invalid("the port in '{}' must be from 1 to 65535", text);
    }
    host.resize(colon);
  }
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);

  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_DGRAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found)) {
    return failure(Code::kNetwork, "cannot resolve '{}': {}", host, gai_strerror(error));
  }
  const addrinfo* best = found;
  while (best != nullptr && best->ai_family != AF_INET) best = best->ai_next;
  if (best == nullptr) best = found;
  SocketAddress address{.size = best->ai_addrlen};
  std::memcpy(&address.storage, best->ai_addr, best->ai_addrlen);
  freeaddrinfo(found);
  return address;
}

}  // namespace ganglion::datagram
