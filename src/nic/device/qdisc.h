#pragma once

#include <vector>

#include "nic/device/interface.h"
#include "nic/device/queue_reading.h"

namespace ganglion::nic {

// The interface's qdiscs that hold packets. One that has children includes their counts.
Result<std::vector<QueueReading>> read_qdiscs(const Interface& interface);

// A qdisc or a class, with the settings that decide how long a packet waits. 0 stands for none.
struct TrafficControl {
  std::string kind;
  bool is_class = false;
  uint32_t handle = 0;
  uint32_t parent = 0;
  double rate = 0;  // Bits a second, of htb's classes and tbf.
  double ceiling = 0;
  double burst_seconds = 0;
  uint32_t priority = 0;
  uint32_t limit_packets = 0;
  uint32_t limit_bytes = 0;
  QueueReading counts;
};

// The qdiscs of outgoing packets, the root first, and then their classes. It includes the queues
// that the kernel gives a class by itself.
Result<std::vector<TrafficControl>> read_traffic_control(const Interface& interface);

}  // namespace ganglion::nic
