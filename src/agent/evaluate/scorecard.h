#pragma once

#include <map>
#include <string>
#include <vector>

#include "agent/analysis.h"
#include "agent/evaluate/statistics.h"
#include "agent/evaluate/trial.h"

namespace ganglion::agent {

// How one judge did on one trial.
struct Grade {
  Decision decision;  // On the largest incident; to do nothing if there was none.
  Choices right;
  bool has_incident = false;
  bool turns_on_note = false;  // No choice is right both with the notes and without them.
  bool is_harmful = false;     // On any incident.

  bool is_right(Choice choice) const { return right[static_cast<size_t>(choice)]; }
};

// `findings` are the judge's, on the trial's capture and notes.
Grade grade(const Truth& truth, std::span<const Finding> findings);

struct Scorecard {
  Proportion diagnoses;
  Proportion actions;
  Proportion actions_turning_on_note;
  Proportion actions_elsewhere;
  Proportion harmful;
  Proportion harmful_where_note_applies;
  Proportion deferred;
  std::array<Proportion, kCircumstanceCount> actions_by_situation;
  std::map<std::string, Proportion> actions_by_family;
  std::vector<Forecast> forecasts;
  std::vector<double> milliseconds;
  std::vector<double> tokens;

  void add(const Trial& trial, const Grade& grade);
};

}  // namespace ganglion::agent
