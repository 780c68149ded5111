#pragma once

#include "agent/live/job.h"

namespace ganglion::agent::defend {

// What comes of one remedy, by its counters and by the packets that are seen meanwhile. It works
// whether the tap lies before the rules, as with nftables, or behind them, as with XDP.
class Outcome {
 public:
  Outcome(Remedy remedy, Seconds in_force, std::span<const rules::Counters> counters,
          double attack_rate);

  bool is_of(const Remedy& remedy, Seconds in_force) const;
  void see_attack(const Observation& o);
  void see_good(const Observation& o);
  // Takes a new reading, and returns the packets a second that were dropped since the last.
  double count(Seconds in_force, std::span<const rules::Counters> counters);
  // Whether the tap shows what the rules drop.
  bool is_seen_through() const { return matched_ > dropped() / 2; }
  bool challenges() const;
  // False where the rules are another machine's, as with BGP.
  bool has_counters() const;
  Assessment assessment() const;

 private:
  std::optional<size_t> step_for(const Observation& o) const;
  double dropped() const;
  double harmed() const;
  Assessment assessment_by_tap() const;

  Remedy remedy_;
  double rate_before_;
  Seconds since_;
  Seconds until_;
  std::vector<rules::Counters> first_;
  std::vector<rules::Counters> counted_;  // Since `first_` was read.
  double matched_ = 0;                    // Attack packets seen that a step takes.
  double missed_ = 0;
  double good_ = 0;
  size_t good_sightings_hit_ = 0;
  std::vector<double> good_hit_;  // By step.
};

}  // namespace ganglion::agent::defend
