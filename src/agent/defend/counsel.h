#pragma once

#include "agent/defend/note_readings.h"
#include "agent/defend/wave.h"

namespace ganglion::agent::defend {

// A fast flood of packets that no real client sends, which the twin can all but stop with no harm.
// On an early sighting that takes a drop: SYNs that need a challenge may be a crowd that is slow
// to answer.
bool is_unmistakable(const Evidence& evidence, const Plan& plan, bool is_early);
// Whether a flood that the fleet knows may be judged before its senders have had time to prove
// real.
bool may_be_judged_at_once(const Incident& incident);
// Whether the twin all but stops the incident, by a drop or, unless it is early, a challenge.
bool has_clear_remedy(const Evidence& evidence, const Plan& plan, bool is_early);
// The part of being unmistakable that needs no plan.
bool may_be_unmistakable(const Evidence& evidence);

// Decides on waves: by reflex, by the model, or by the heuristic in its place.
class Counsel {
 public:
  Status follow_notes(Situation& situation);
  // Reads a little of the notes ahead of need.
  void prepare(Situation& situation, int64_t now);
  // Null with no model, and for a while after it has failed to answer.
  Judge* model(Situation& situation, int64_t now) const;

  // Empty if a note or an earlier episode speaks against acting before the model has answered.
  Result<std::optional<Concern>> reflex(const Wave& wave, Situation& situation);
  Result<Concern> deliberate(Wave& wave, Situation& situation, int64_t now);

 private:
  NoteReadings readings_;
  std::optional<uint64_t> notes_version_;
  int64_t rests_until_ = 0;
};

}  // namespace ganglion::agent::defend
