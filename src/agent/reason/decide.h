#pragma once

#include <span>

#include "agent/notes/note.h"
#include "agent/reason/judge.h"

namespace ganglion::agent {

// A model's answer counts from this probability up.
constexpr double kMinConfidence = 0.7;
// A rule also needs the chance that a note asked for something milder to be at most this.
constexpr double kMaxChanceOfDefiance = 0.06;

// What a note most likely makes of the choice. Readings that come to the same thing add up.
struct NoteOutcome {
  Choice value = Choice::kNothing;
  double probability = 0;
  bool is_sure = false;
};
NoteOutcome outcome_of(const Belief& readings, Choice without_notes);

enum class Decider : uint8_t { kModel, kHeuristic };

// What settled the choice.
enum class Ground : uint8_t {
  kEvidence,
  kNote,
  kUnclearNote,     // The judge could not tell what the note asks.
  kDoubtfulNote,    // The note may be about other hosts, or only some of these.
  kImpossibleNote,  // The note asks for an action that the plan lacks.
  kConflictingNotes,
  kUnsureWithNotes,  // The model was unsure of the evidence, and a note may apply.
  kCollateralLimit,
  kLockoutGuard,
  kFailedBefore,    // In a similar episode, the first choice did not help.
  kRejectedBefore,  // Or the operator turned it down.
  kFeedback,        // What the operator wrote about a similar episode.
};

struct Decision {
  Diagnosis diagnosis = Diagnosis::kBenignSurge;
  Choice choice = Choice::kNothing;
  Decider decided_by = Decider::kHeuristic;
  Ground ground = Ground::kEvidence;
  // The model's probability for its least certain answer; empty with no model.
  std::optional<double> confidence;
  bool deferred = false;              // The model was not sure enough.
  Choice leaning = Choice::kNothing;  // What `confidence` is in: `choice`, unless it deferred.
  Choice choice_without_notes = Choice::kNothing;
  std::vector<const Note*> notes;  // Those that the ground speaks of.
  double milliseconds = 0;
  size_t tokens = 0;  // That the model computed for it.
};

// With a null `model` the heuristic decides. The collateral limit holds whoever decides, and only
// a note can order a drop that locks clients out.
Result<Decision> decide(const Incident& incident, const Plan& plan, std::span<const Note> notes,
                        Judge* model);

}  // namespace ganglion::agent
