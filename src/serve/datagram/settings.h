#pragma once

#include "base/config.h"

namespace ganglion::datagram {

// The `packets` section. settings() says what each value means.
struct PacketSettings : ConfigSection {
  std::vector<std::string> listen;
  std::string port;
  std::string key_file;
  std::string cpu;
  int64_t ring_size = 4096;
  bool busy_poll = false;
  bool force = false;
  std::vector<std::string> dpdk_arguments;
  int64_t max_sessions = 1024;

  std::vector<Setting> settings() override;
};

}  // namespace ganglion::datagram
