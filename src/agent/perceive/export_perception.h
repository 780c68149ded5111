#pragma once

#include <memory>

#include "agent/perceive/perception.h"
#include "nic/telemetry/record.h"
#include "nic/telemetry/spreader.h"

namespace ganglion::agent {

// Perceives the traffic that exports describe. Samples come at once and flow records minutes late,
// so each kind has a Perception of its own. For one thread.
class ExportPerception {
 public:
  explicit ExportPerception(std::vector<nic::Prefix> protected_prefixes = {})
      : protected_(std::move(protected_prefixes)) {}

  // Flows are held until advance() or finish(), or until their table is full.
  void observe(const nic::Export& message);
  void advance(int64_t time_ns);
  bool is_full() const { return spreader_.is_full(); }
  // In order of their start. An event that both kinds show is given once, from its samples.
  std::vector<Incident> finish();

  // Of both kinds together. Only samples count as packets.
  PerceptionCounters counters() const;
  uint64_t late_flows() const { return spreader_.counters().late; }

 private:
  Perception& started(std::unique_ptr<Perception>& perception);
  bool take_slices(int64_t time_ns);

  std::vector<nic::Prefix> protected_;
  nic::FlowSpreader spreader_;
  std::unique_ptr<Perception> of_samples_;  // Each is large, and made when first needed.
  std::unique_ptr<Perception> of_flows_;
};

// Adds those of `more` that are not another view of a known incident, and sorts by start.
void merge_incidents(std::vector<Incident>& known, std::vector<Incident> more);

}  // namespace ganglion::agent
