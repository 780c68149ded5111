#pragma once

#include "agent/evaluate/job_notes.h"
#include "agent/evaluate/scorecard.h"

namespace ganglion::agent {

// Puts one case to a judge, or with null to the heuristic, and marks the decision.
using Examination = std::function<Result<Mark>(Judge*)>;

// Deals the same cases of congestion (kMove) or of faults (kFault) for the same notes and seed.
// The right answer comes from the notes' labels and from how the case was built.
class JobTrialDealer {
 public:
  JobTrialDealer(std::vector<JobNote> notes, Matter matter, uint64_t seed);

  Result<Examination> next();

 private:
  struct Setting;

  const JobNote* draw(bool instructs);
  std::string crowd();
  Examination congestion(const Setting& setting, const Stage& stage, std::vector<Note> notes);
  Examination fault(const Setting& setting, const Stage& stage, std::vector<Note> notes);

  std::vector<JobNote> notes_;
  Matter matter_;
  Random random_;
  std::array<size_t, 2> dealt_{};  // Of idle notes and of instructions.
};

// Deals attacks that have been seen before, with what came of the remedy and the operator's
// comment.
class EpisodeTrialDealer {
 public:
  EpisodeTrialDealer(std::vector<LabelledNote> comments, uint64_t seed);

  Result<Examination> next();

 private:
  std::vector<LabelledNote> comments_;
  TrialDealer attacks_;
  Random random_;
  size_t dealt_ = 0;
};

}  // namespace ganglion::agent
