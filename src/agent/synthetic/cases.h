#pragma once

#include <vector>

#include "agent/reason/prompt.h"

namespace ganglion::agent {

// What a model should answer about one generated incident. The diagnosis is known from how the
// scenario was built, and the choice follows from the twin's figures.
struct Case {
  Diagnosis truth = Diagnosis::kBenignSurge;
  Prompt diagnosis;
  Prompt choice;
  size_t right_choice = 0;
};

// Runs random scenarios through perception, the planner and the twin. Those that give no single
// incident yield no case, and nor do most that repeat an earlier one.
std::vector<Case> generate_cases(uint64_t seed, size_t scenarios);

}  // namespace ganglion::agent
