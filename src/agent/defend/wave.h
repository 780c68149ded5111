#pragma once

#include <list>

#include "agent/defend/outcome.h"
#include "agent/plan/live_plan.h"

namespace ganglion::agent::defend {

// A vector, with its reflected service where it has one.
using Strain = std::pair<Vector, uint16_t>;
Strain strain_of(const Observation& o);

// One kind of attack on one target, from its first sighting until it has been quiet for a while.
// An attack that changes vector is a new wave, with its own decision and rules.
struct Wave {
  Incident incident;    // Without its good traffic, once it is planned for.
  std::string subject;  // As the heuristic names it, which does not change with the model.
  LivePlan plan;
  Concern concern;  // As last raised. It has no kind until then.
  std::optional<Outcome> outcome;
  std::optional<Suggestion> recognised;  // What it was known by, from the fleet.

  bool needs_decision = true;
  bool awaits_model = false;  // The heuristic stood in for a model that failed to answer.
  uint64_t notes_in_force = 0;
  int64_t last_active = 0;
  int64_t patience = 0;  // It ends after this long without activity.
  int64_t next_refinement = 0;
  int refinements = 0;
  double idle_rate = 0;  // Up to this many drops a second are no sign of the attack.
  double seen_rate = 0;
  double dropped_rate = 0;
  double newly_seen = 0;

  double rate() const { return std::max(seen_rate, dropped_rate); }
  bool has_strain(Strain strain) const;
  // Whether the packet is one that the plan already accounts for.
  bool covers(const Observation& o) const;
};

// The incident of a wave and of what its signatures miss, each weighted by its rate.
Incident merged(const Wave& wave, Incident more);

class Waves {
 public:
  static constexpr size_t kMaxWaves = 128;

  // Counts the packet toward each wave that it concerns, and says whether one covers it.
  bool witness(const Observation& o, bool is_claimed, int64_t now);
  bool cover(const Observation& o) const;
  // Whether packets like this one, at this rate, are only what a wave's signatures leave over.
  bool is_leftover(const Observation& o, double rate) const;
  // Turns what was witnessed in the last `seconds` into rates.
  void update_rates(double seconds);

  // The wave that the incident is more of.
  Wave* continued_by(const Incident& incident, const std::string& subject);
  // The flood that is being stopped on the same target, if the incident is tiny beside it.
  Wave* dwarfing(const Incident& incident);
  // Whether it is only another view of a wave, or its victim's replies.
  bool is_echo(const Incident& incident) const;
  Wave* find(const std::string& key);
  // Null if there is no room. Floods have room that other attacks cannot take.
  Wave* add(bool is_flood);

  std::list<Wave>& all() { return waves_; }

 private:
  std::list<Wave> waves_;
};

}  // namespace ganglion::agent::defend
