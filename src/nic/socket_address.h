#pragma once

#include <netinet/in.h>

#include <cstring>

#include "nic/address.h"

namespace ganglion::nic {

struct Endpoint {
  Address address;
  uint16_t port = 0;
};

union SocketAddress {
  sockaddr_in6 v6;
  sockaddr_in v4;
  sockaddr any;
};

inline SocketAddress to_socket(const Endpoint& endpoint) {
  SocketAddress out{};
  std::array<uint32_t, 4> words = endpoint.address.words();
  for (uint32_t& word : words) word = htonl(word);
  if (endpoint.address.is_v4()) {
    out.v4 = {AF_INET, htons(endpoint.port), {words[3]}};
  } else {
    out.v6 = {AF_INET6, htons(endpoint.port)};
    std::memcpy(&out.v6.sin6_addr, words.data(), sizeof words);
  }
  return out;
}

}  // namespace ganglion::nic
