#pragma once

#include <functional>

#include "agent/steer/replay.h"

namespace ganglion::agent::steer {

// One thing done to one kind of traffic.
struct Move {
  enum Kind : uint8_t { kPrioritize, kShape, kReroute };

  Kind kind = kPrioritize;
  int goal = kNoGoal;                 // Whose traffic it is.
  std::string traffic;                // In words.
  std::vector<rules::Match> matches;  // One for each protocol.
  std::set<nic::Prefix> senders;      // The first few that were seen, for the notes' sake.
  std::string interface;              // Where the traffic would leave.
  Path onto;                          // For kReroute.
  double fill = 0;                    // For kShape: the share of the link that is left in use,
  double rate = 0;                    // and the rate that comes to.

  std::string to_string() const;
};

// What a plan does, whatever its order and rates.
using Deeds = std::set<std::string>;

struct Trial {
  std::vector<Move> moves;
  std::vector<Step> steps;
  Outcome outcome;
  bool succeeds = false;  // It keeps the goal, and breaks no other.

  // Such as "reroute+prioritize". Moves on other traffic than the goal's end in "_others".
  std::string name(int goal) const;
  Deeds signature() const;
};

struct Search {
  static constexpr size_t kMaxMoves = 3;
  static constexpr size_t kMaxPlans = 6;

  Outcome unaided;
  std::vector<Trial> plans;     // Those that succeed with no move to spare, best first.
  std::vector<Trial> failures;  // The single moves that do not.
  size_t trials = 0;
};

// Composes moves by a beam search, in which the twin tries each plan on the load of `ahead` seconds
// from now. `standing` is in force for other goals.
Search search_plans(const Scene& scene, int goal, double ahead, std::span<const Step> standing,
                    const std::function<bool(const Step&)>& is_admitted);

}  // namespace ganglion::agent::steer
