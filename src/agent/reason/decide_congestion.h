#pragma once

#include "agent/notes/scope.h"
#include "agent/reason/precedents.h"

namespace ganglion::agent {

// One step of a plan against congestion, as notes speak of it.
struct SteeringMove {
  enum Kind : uint8_t { kPrioritize, kShape, kReroute };

  Kind kind = kPrioritize;
  TrafficScope traffic;  // What is put first, slowed or moved.
  LinkScope onto;        // For a reroute.
};

struct SteeringOption {
  std::string name;  // As in Remedy::name, which precedents go by.
  std::vector<SteeringMove> moves;
};

struct CongestionFacts {
  LinkScope link;        // The congested one.
  TrafficScope service;  // What the goal protects.
  // Those that the twin shows to be worth applying, best first.
  std::vector<SteeringOption> options;
  int64_t unix_ns = 0;
};

struct CongestionDecision : Ruling {
  struct Outcome {
    Stance stance = Stance::kTell;
    // Indices of the options to apply or to offer, best first. Empty for kTell.
    std::vector<size_t> order;
  };

  Outcome outcome;
  Outcome leaning;  // Had every reading been sure.
};

// How a note is asked about a move.
std::string_view subject_of(SteeringMove::Kind kind);
NoteScope scope_of(const SteeringMove& move, const CongestionFacts& facts);

// Acts on the options that no note restricts and that have not failed or been rejected. If there
// are none it offers those that are not forbidden, and else only tells. The strictest note holds.
// With a null `model` keywords are matched. It fails only if the model does.
Result<CongestionDecision> decide_congestion(const CongestionFacts& facts,
                                             std::span<const Note> notes,
                                             std::span<const Precedent> precedents, Judge* model);

}  // namespace ganglion::agent
