#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "nic/device/interface.h"
#include "nic/device/queue_reading.h"
#include "nic/port/queue.h"

namespace ganglion::nic {

struct PortOptions {
  static constexpr size_t kMaxQueues = 64;
  static constexpr size_t kMinRing = 64;
  static constexpr size_t kMaxRing = 1 << 18;
  static constexpr size_t kMinBuffer = 128;
  static constexpr size_t kMaxBuffer = 16384;

  size_t queues = 1;        // Flows are spread over them by a hash.
  size_t ring_size = 4096;  // In packets; a power of two.
  size_t buffer_size = 0;   // The longest frame to hold. 0 follows the MTU.
  // Whether an AF_PACKET port also receives what this machine sends, as a tap should.
  bool sees_outgoing = false;
  // AF_XDP takes every packet from the kernel, so it refuses an interface in use without this.
  bool force = false;
  // More arguments for DPDK's EAL. They count only for a process's first DPDK port.
  std::vector<std::string> dpdk_arguments;
};

// A source and sink of frames. Apart from its queues, it is thread-safe. It must outlive the
// threads that use them.
class Port {
 public:
  virtual ~Port() = default;

  // `name` is one of:
  //   IF or packet:IF    AF_PACKET, which copies the packets and leaves them to the kernel too
  //   xdp:IF             AF_XDP
  //   dpdk:DEVICE        a PCI address or a virtual device, with any of DPDK's device arguments
  //   psample:[GROUP]    the samples of tc's `sample` action; receives only
  //   file:PATH          a capture to read
  //   write:PATH         a new pcap file that gets what is sent
  static Result<std::unique_ptr<Port>> open(const std::string& name,
                                            const PortOptions& options = {});

  const std::string& name() const { return name_; }
  // Such as "AF_XDP, native, copying".
  const std::string& method() const { return method_; }
  const Mac& mac() const { return mac_; }
  // The kernel's interface, for the ports that have one.
  const std::optional<Interface>& interface() const { return interface_; }
  // False for capture files, whose frames keep their own time.
  bool is_live() const { return is_live_; }
  size_t queue_count() const { return queues_.size(); }
  Queue& queue(size_t index) { return *queues_[index]; }

  // Since the port was opened.
  PortCounters counters() const;
  // The device's own counters, from ethtool or DPDK's xstats.
  virtual Result<std::vector<Statistic>> statistics() const;
  // The receiving side as one queue, then the interface's qdiscs.
  Result<std::vector<QueueReading>> read_queues() const;
  // What the operator should know, such as where a capture was damaged.
  virtual std::vector<std::string> warnings() const { return {}; }

 protected:
  // Adds the losses that only the kernel or the device sees. Calls never overlap.
  virtual void add_outside_losses(PortCounters& /*counters*/) const {}

  std::string method_;
  bool is_live_ = true;
  Mac mac_{};
  std::optional<Interface> interface_;
  std::vector<std::unique_ptr<Queue>> queues_;

 private:
  std::string name_;
  mutable std::mutex mutex_;
  mutable std::optional<Interface> last_seen_;  // Keeps its counts if the interface goes away.
};

bool is_built_with_dpdk();

}  // namespace ganglion::nic
