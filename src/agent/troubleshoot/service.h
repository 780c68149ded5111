#pragma once

#include "nic/address.h"

namespace ganglion::agent {

// The answering end of conversations. Port 0 stands for the address itself.
struct Service {
  nic::Address host;
  uint16_t port = 0;

  // "10.0.0.5:80" or "[fd00::5]:80".
  std::string to_string() const {
    if (port == 0) return host.to_string();
    const std::string address = host.is_v4() ? host.to_string() : "[" + host.to_string() + "]";
    return address + ":" + std::to_string(port);
  }
  auto operator<=>(const Service&) const = default;
};

}  // namespace ganglion::agent
