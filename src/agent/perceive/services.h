#pragma once

#include <cstdint>
#include <string_view>

namespace ganglion::agent {

// The UDP service that attackers reflect from this port; empty if none is known.
std::string_view reflector_name(uint16_t port);

// True for reflector ports that carry no calls, games or VPNs, so that even a slow run of
// unrequested answers from them is suspect.
bool is_plain_reflector(uint16_t port);

constexpr bool is_login_port(uint16_t port) {
  return port == 21 || port == 22 || port == 23 || port == 2222 || port == 3389 || port == 5900;
}

}  // namespace ganglion::agent
