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
};

// `findings` are the judge's, on the trial's capture and notes.
Grade grade(const Truth& truth, std::span<const Finding> findings);

// "drop or rate_limit".
std::string names_of(const Choices& choices);

// How one decision went, whatever the job. For past episodes, they stand in for the note.
struct Mark {
  std::string situation;
  std::string family;  // Of wording; empty if the case does not count toward one.
  std::string story;   // For the list of misses.
  bool note_applies = false;
  bool turns_on_note = false;
  bool was_decided = true;
  std::optional<bool> diagnosis_is_right;
  bool is_right = false;
  bool leaning_is_right = false;
  bool is_harmful = false;
  bool deferred = false;
  std::optional<double> confidence;
  double milliseconds = 0;
  size_t tokens = 0;

  void take(const Decision& decision, Diagnosis kind, const Choices& right);
  // "HARMFUL drop (0.97 in drop)".
  std::string verdict(std::string_view choice, std::string_view leaning) const;
  bool is_miss() const { return !is_right || is_harmful || !diagnosis_is_right.value_or(true); }
};

Mark mark_of(const Trial& trial, const Grade& grade);

struct Scorecard {
  Proportion diagnoses;
  Proportion actions;
  Proportion actions_turning_on_note;
  Proportion actions_elsewhere;
  Proportion harmful;
  Proportion harmful_where_note_applies;
  Proportion deferred;
  std::map<std::string, Proportion> actions_by_situation;
  std::map<std::string, Proportion> actions_by_family;
  std::vector<Forecast> forecasts;
  std::vector<double> milliseconds;
  std::vector<double> tokens;

  void add(const Mark& mark);
};

}  // namespace ganglion::agent
