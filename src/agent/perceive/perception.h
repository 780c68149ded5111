#pragma once

#include <span>
#include <vector>

#include "agent/perceive/capture_clock.h"
#include "agent/perceive/classifier.h"
#include "agent/perceive/episode_board.h"
#include "agent/perceive/incident_log.h"
#include "agent/perceive/summary_classifier.h"
#include "nic/packet/parser.h"

namespace ganglion::agent {

struct PerceptionCounters {
  uint64_t packets = 0;
  std::array<uint64_t, nic::kParseOutcomeCount> outcomes{};
  uint64_t clock_jumps = 0;
  uint64_t flow_evictions = 0;
  uint64_t meter_evictions = 0;
  uint64_t alarms_refused = 0;
  uint64_t incidents_dropped = 0;

  // Adds all but the counts of packets.
  void add_losses(const PerceptionCounters& other) {
    clock_jumps += other.clock_jumps;
    flow_evictions += other.flow_evictions;
    meter_evictions += other.meter_evictions;
    alarms_refused += other.alarms_refused;
    incidents_dropped += other.incidents_dropped;
  }
};

// What has come since the last harvest, as weighted samples.
struct Harvest {
  struct Claim {
    Episode episode;  // Its tallies hold no packets.
    Sample packets;
  };

  std::vector<Claim> claims;
  Sample unclaimed;
  int64_t wall_offset = 0;  // Add it to the times in here to get Unix times.
};

// Turns frames into incidents, in memory that does not grow with the traffic. For one thread.
//
// Each packet is classified and counted as it arrives. Alarms are reviewed a batch at a time, by
// when most handshakes in the batch have finished, and only then are its packets sampled.
class Perception {
 public:
  // Who turns alarms into incidents: look() and finish(), or whoever calls harvest().
  enum class Use : uint8_t { kConclude, kHarvest };

  // With no protected prefixes, every address is protected.
  explicit Perception(std::vector<nic::Prefix> protected_prefixes = {}, Use use = Use::kConclude);
  Perception(const Perception&) = delete;
  Perception& operator=(const Perception&) = delete;

  // A frame whose weight is over 1 is judged as a sample.
  void observe(std::span<const nic::Frame> frames);
  // Slices share the clock with frames. If they lag behind those, give them their own Perception.
  void observe_flows(std::span<const nic::FlowSlice> slices);
  // For live traffic, several times a second: lets time pass without packets, and returns an
  // incident that has been going on for a second or more and was not returned before. It judges one
  // episode at most, which takes milliseconds. finish() still returns the incident, whole.
  std::optional<Incident> look(int64_t unix_ns);
  // Ends the open episodes and returns all incidents, in order of their start.
  std::vector<Incident> finish();
  PerceptionCounters counters() const;

  // For Use::kHarvest, many times a second. It only copies, so that the slow part of concluding can
  // be done while packets are observed.
  Harvest harvest(int64_t unix_ns);
  Vector in_hindsight(const Observation& o) const { return classifier_.in_hindsight(o); }
  std::vector<Baseline> baselines() const;
  void restore(std::span<const Baseline> baselines);

 private:
  struct Alarm {
    Scope scope;
    Observation packet;
  };

  size_t observe_burst(std::span<const nic::Frame> frames);
  void observe_sample(const nic::Frame& frame);
  Observation& next_summary(int64_t time_ns);
  void count_summary(Observation& o, std::span<const SummaryClassifier::Allowance> allowances);
  // Whole packets weigh 1, and their path is compiled apart so that it pays nothing for weights.
  template <bool kWeighted>
  void count(Observation& o, uint32_t variety);
  template <Scope kScope, bool kWeighted>
  const Meter& count_in(const Observation& o, uint32_t variety);
  void credit(const Observation& first, int packets);
  bool is_protected(const Observation& o) const;
  MeterTable& table_for(Scope scope) { return scope == Scope::kProber ? probers_ : meters_; }
  void review_alarms();
  void review_batch();
  void close_episodes_before(int64_t time);

  std::vector<nic::Prefix> protected_;
  Use use_;
  CaptureClock clock_;
  Classifier classifier_;
  SummaryClassifier summaries_{classifier_.flows()};
  MeterTable meters_;
  MeterTable probers_;  // Apart, because spoofed sources would push the hosts' baselines out.
  EpisodeBoard board_;
  Reservoir history_;
  IncidentLog log_;
  IncidentLog looked_at_;
  std::vector<Observation> batch_;
  size_t batch_size_ = 0;
  bool batch_has_summaries_ = false;
  int64_t wall_offset_ = 0;           // As of the start of the batch.
  std::vector<Alarm> alarms_;         // At most four for each packet of the batch.
  std::vector<Observation> cleared_;  // At most one for each.
  PerceptionCounters counters_;
};

}  // namespace ganglion::agent
