#pragma once

#include <cstdint>
#include <string>

namespace ganglion::nic {

// A queue that packets wait in, at one moment. The counts only grow, unless it is made anew.
struct QueueReading {
  std::string name;  // Such as "eth0 htb 1:" or "eth0 receive".
  uint64_t packets = 0;
  uint64_t bytes = 0;
  uint64_t drops = 0;
  uint64_t backlog_packets = 0;
  uint64_t backlog_bytes = 0;
};

}  // namespace ganglion::nic
