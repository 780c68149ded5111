#include "nic/port/port.h"

#include <algorithm>
#include <bit>

#include "nic/device/qdisc.h"
#include "nic/port/back_ends.h"

namespace ganglion::nic {
namespace {

struct BackEnd {
  std::string_view prefix;
  OpenedPort (*open)(const std::string& argument, const PortOptions& options);
  bool has_queues;
};

constexpr std::array<BackEnd, 6> kBackEnds{{{"packet", open_packet_port, true},
                                            {"xdp", open_xdp_port, true},
                                            {"dpdk", open_dpdk_port, true},
                                            {"psample", open_psample_port, false},
                                            {"file", open_file_port, false},
                                            {"write", open_write_port, false}}};

Status check(const PortOptions& options) {
  using Limits = PortOptions;
  if (options.queues < 1 || options.queues > Limits::kMaxQueues) {
    return invalid("a port has 1 to {} queues", Limits::kMaxQueues);
  }
  if (!std::has_single_bit(options.ring_size) || options.ring_size < Limits::kMinRing ||
      options.ring_size > Limits::kMaxRing) {
    return invalid("the ring size must be a power of two from {} to {}", Limits::kMinRing,
                   Limits::kMaxRing);
  }
  if (options.buffer_size != 0 &&
      (options.buffer_size < Limits::kMinBuffer || options.buffer_size > Limits::kMaxBuffer)) {
    return invalid("the buffer size must be from {} to {} bytes", Limits::kMinBuffer,
                   Limits::kMaxBuffer);
  }
  return {};
}

OpenedPort open_back_end(const std::string& name, const PortOptions& options) {
  GANGLION_TRY(check(options));
  const size_t colon = name.find(':');
  if (colon == std::string::npos) return open_packet_port(name, options);
  for (const BackEnd& back_end : kBackEnds) {
    if (name.compare(0, colon, back_end.prefix) != 0) continue;
    if (options.queues > 1 && !back_end.has_queues) return invalid("it has only one queue");
    return back_end.open(name.substr(colon + 1), options);
  }
  return invalid(
      "a port is an interface, or begins with packet:, xdp:, dpdk:, psample:, file: or write:");
}

uint64_t growth(uint64_t before, uint64_t now) { return now - std::min(before, now); }

}  // namespace

#ifdef GANGLION_HAS_DPDK
bool is_built_with_dpdk() { return true; }
#else
bool is_built_with_dpdk() { return false; }

OpenedPort open_dpdk_port(const std::string& /*device*/, const PortOptions& /*options*/) {
  return failure(Code::kUnsupported, "this build has no DPDK; install libdpdk-dev and rebuild");
}
#endif

OpenedPort Port::open(const std::string& name, const PortOptions& options) {
  OpenedPort port = open_back_end(name, options);
  GANGLION_TRY(port.status().within(name));
  (*port)->name_ = name;
  (*port)->last_seen_ = (*port)->interface_;
  return port;
}

PortCounters Port::counters() const {
  const std::lock_guard lock(mutex_);
  PortCounters counters;
  for (const auto& queue : queues_) queue->add_counts_to(counters);
  add_outside_losses(counters);
  if (interface_) {
    if (auto now = refreshed(*interface_); now.ok()) last_seen_ = *std::move(now);
    counters.lost(Loss::kDeviceFull) += growth(interface_->missed, last_seen_->missed);
    counters.lost(Loss::kDamaged) += growth(interface_->damaged, last_seen_->damaged);
  }
  return counters;
}

Result<std::vector<Statistic>> Port::statistics() const {
  if (!interface_) return std::vector<Statistic>();
  GANGLION_ASSIGN(const Interface now, refreshed(*interface_));
  return ethtool_statistics(now.name);
}

Result<std::vector<QueueReading>> Port::read_queues() const {
  std::vector<QueueReading> readings;
  if (interface_) {
    GANGLION_ASSIGN(readings, read_qdiscs(*interface_));
  }
  const PortCounters now = counters();
  readings.insert(readings.begin(), {name_ + " receive", now.received, now.received_bytes,
                                     now.lost_receiving() - now.lost(Loss::kDamaged)});
  return readings;
}

}  // namespace ganglion::nic
