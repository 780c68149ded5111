#pragma once

#include <span>
#include <string>
#include <vector>

#include "agent/perceive/perception.h"
#include "agent/reason/decide.h"

namespace ganglion::agent {

struct Finding {
  Evidence evidence;
  double good_packets = 0;  // How much good traffic the twin had to judge by.
  Plan plan;
  Decision decision;

  const Candidate& chosen() const { return *plan.find(decision.choice); }
  bool is_benign() const { return decision.diagnosis == Diagnosis::kBenignSurge; }
};

// Plans for each incident and decides on it. With a null `model` the heuristic decides.
// The findings point into `notes`.
Result<std::vector<Finding>> analyse(std::span<const Incident> incidents,
                                     std::span<const Note> notes, Judge* model);

}  // namespace ganglion::agent
