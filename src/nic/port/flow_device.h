#pragma once

#include <memory>
#include <optional>

#include "nic/address.h"

namespace ganglion::nic {

// Untagged packets, by their outermost headers.
struct FlowPattern {
  Prefix destination;
  std::optional<Prefix> source;
  std::optional<uint8_t> protocol;
  std::optional<uint16_t> source_port;  // These two need TCP or UDP.
  std::optional<uint16_t> destination_port;
};

// The device drops a pattern's packets for as long as this lives. The port must outlive it.
class DeviceDrop {
 public:
  virtual ~DeviceDrop() = default;
  // Empty if the device does not count.
  virtual std::optional<uint64_t> packets() = 0;
};

// What a DPDK port is as well. Find it with dynamic_cast.
class FlowDevice {
 public:
  virtual ~FlowDevice() = default;

  // With rte_flow. Only creating a flow tells whether it can be done: validating one does not.
  virtual Result<std::unique_ptr<DeviceDrop>> drop(const FlowPattern& pattern) = 0;
  // The interface that gets the packets once this process has gone, or "".
  virtual std::string kernel_interface() const = 0;
};

}  // namespace ganglion::nic
