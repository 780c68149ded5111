#pragma once

#include "agent/defend/lookout.h"
#include "nic/telemetry/record.h"
#include "nic/telemetry/spreader.h"

namespace ganglion::agent::defend {

// A lookout for each kind of input. They keep apart because samples may repeat what a tap shows,
// and flow records tell of the past.
class Inputs {
 public:
  // Flow records are judged `flow_delay` behind the clock, by when most of that time's have come.
  Inputs(const std::vector<nic::Prefix>& protect, bool has_exports, Seconds flow_delay);

  // From any thread.
  void see(std::span<const nic::Frame> frames) { lookouts_.front().see(frames); }
  void see(const nic::Export& message);

  void gather(int64_t unix_ns, int64_t now, Waves& waves, std::span<const Suggestion> suggestions);
  std::deque<Lookout>& lookouts() { return lookouts_; }
  // What was lost to a full table, by the table's name.
  std::vector<std::pair<std::string_view, uint64_t>> losses();

  // The baselines, as lines of text. A failed restore() changes nothing.
  std::string save();
  Status restore(std::string_view saved);

 private:
  std::deque<Lookout> lookouts_;  // Of frames and, with exports, of samples and of flows.
  int64_t flow_delay_;
  std::mutex spreader_mutex_;
  nic::FlowSpreader spreader_;  // Guarded by `spreader_mutex_`.
};

}  // namespace ganglion::agent::defend
