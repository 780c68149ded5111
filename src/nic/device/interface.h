#pragma once

#include <string>
#include <vector>

#include "nic/address.h"

namespace ganglion::nic {

// One of a device's own counters, under the driver's name for it.
struct Statistic {
  std::string name;
  uint64_t value = 0;
};

// A kernel network interface in the calling thread's namespace, at one moment.
struct Interface {
  std::string name;
  int index = 0;
  int parent = 0;  // The interface that this one is stacked on, as a VLAN is; or 0.
  Mac mac{};
  uint32_t mtu = 0;
  bool is_up = false;
  bool is_loopback = false;
  bool is_ethernet = false;  // Also true of loopback.
  bool has_master = false;   // It is part of a bridge or bond.
  uint64_t received = 0;
  uint64_t sent = 0;
  uint64_t missed = 0;  // The device had no room for these.
  uint64_t damaged = 0;
};

Result<Interface> find_interface(const std::string& name);
// The same interface now, even if it was renamed. Fails if it is gone.
Result<Interface> refreshed(const Interface& interface);

// Why the kernel needs this interface's packets, such as "it has the address 10.0.0.1", or "".
Result<std::string> use_of(const Interface& interface);

// What `ethtool -S` shows. Empty if the driver keeps no counters.
Result<std::vector<Statistic>> ethtool_statistics(const std::string& interface);
// At least 1.
size_t receive_queue_count(const std::string& interface);
// Whether GRO or LRO joins received packets into ones that are too long to send on.
bool merges_packets(const std::string& interface);

}  // namespace ganglion::nic
