#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <span>
#include <vector>

#include "base/random.h"
#include "nic/frame.h"
#include "nic/packet/packet.h"

namespace ganglion::agent::steer {

// One packet, which also stands for those that were skipped just before it.
struct PacketSample {
  nic::Packet packet;
  int64_t time = 0;
  float bytes = 0;
  float packets = 0;
  uint16_t port = 0;
};

// Carries packets from the packet threads to the job. Beyond its budget it keeps every Nth with the
// bytes of the rest, which preserves the load and its bursts. Thread-safe.
class Sampler {
 public:
  // Samples a second, for the watched destinations and again for all others.
  static constexpr double kBudget = 8000;
  static constexpr size_t kMaxWaiting = 32768;

  // With none, see() returns at once.
  void watch(std::vector<nic::Prefix> destinations);
  void see(size_t port, std::span<const nic::Frame> frames);
  // What has come in the `seconds` since the last call.
  std::vector<PacketSample> take(double seconds);
  // Packets that were only counted into a later sample, because too many samples were waiting.
  uint64_t overflowed() const { return overflowed_; }

 private:
  struct Skipped {
    double bytes = 0;
    double packets = 0;
    uint32_t to_go = 0;
  };

  void offer(size_t port, const nic::Frame& frame, const nic::Packet& packet);

  std::atomic<bool> is_on_ = false;
  std::atomic<uint64_t> overflowed_ = 0;
  std::mutex mutex_;
  std::vector<nic::Prefix> destinations_;
  std::vector<PacketSample> waiting_;
  std::vector<std::array<Skipped, 2>> skipped_;  // By port, then by whether it is watched.
  std::array<uint64_t, 2> seen_{};
  std::array<double, 2> pace_{};
  std::array<uint32_t, 2> stride_{1, 1};
  Random random_{1};
};

}  // namespace ganglion::agent::steer
