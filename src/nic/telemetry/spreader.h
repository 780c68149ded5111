#pragma once

#include <array>
#include <span>
#include <unordered_map>
#include <vector>

#include "base/random.h"
#include "nic/telemetry/flow.h"

namespace ganglion::nic {

struct SpreaderCounters {
  uint64_t late = 0;     // Flows that began before what was already handed out.
  uint64_t refused = 0;  // Flows that found the table full.
};

// Exporters report flows late, out of order, and many at once. This spreads each over its
// duration, pairs it with its opposite direction, and hands the slices out in order of time.
// For one thread.
class FlowSpreader {
 public:
  explicit FlowSpreader(size_t capacity = size_t{1} << 19) : capacity_(capacity) {}

  void add(const FlowRecord& flow);
  // take(INT64_MAX) makes room.
  bool is_full() const { return due_.size() >= capacity_; }
  // The next few slices that are due by `time_ns`, valid until the next call; empty if none is.
  // A live caller stays behind the clock by about its exporters' timeouts.
  std::span<const FlowSlice> take(int64_t time_ns);

  const SpreaderCounters& counters() const { return counters_; }

 private:
  struct Pending {
    FlowRecord flow;
    uint32_t slices = 0;
    uint32_t taken = 0;
  };
  struct Due {
    int64_t time_ns;
    uint32_t slot;

    auto operator<=>(const Due&) const = default;
  };
  struct Conversation {
    uint32_t pending = 0;
    std::array<bool, 2> seen{};
    std::array<uint8_t, 2> flags{};
  };

  void schedule(uint32_t slot);
  FlowSlice take_first();

  size_t capacity_;
  std::vector<Pending> pending_;
  std::vector<uint32_t> free_slots_;
  std::vector<Due> due_;  // A heap, with one entry for each pending flow.
  std::unordered_map<uint64_t, Conversation> conversations_;  // Of pending flows only.
  std::vector<FlowSlice> slices_;
  int64_t handed_out_ns_ = 0;
  Random random_{1};
  SpreaderCounters counters_;
};

}  // namespace ganglion::nic
