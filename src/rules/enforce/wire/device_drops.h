#pragma once

#include <map>

#include "nic/port/flow_device.h"
#include "rules/enforce/ledger.h"

namespace ganglion::rules {

// Hands a wire's drop rules to its device, where that cannot change any packet's fate. The wire
// keeps every rule too, so whatever the device leaves is still judged.
class DeviceDrops {
 public:
  // With null it does nothing.
  explicit DeviceDrops(nic::FlowDevice* device) : device_(device) {}

  // Call it after a change, and often enough for rules to end on time.
  void follow(const Book& book);
  void add_counts(const std::string& id, Counters& counters);

 private:
  struct Flows {
    std::vector<std::unique_ptr<nic::DeviceDrop>> held;  // None if the device refused.
    bool is_wanted = false;
    uint64_t earlier_packets = 0;
  };

  nic::FlowDevice* device_;
  std::map<std::string, Flows> by_id_;
};

}  // namespace ganglion::rules
