#pragma once

#include <string>
#include <vector>

#include "agent/reason/decide.h"
#include "base/stopwatch.h"

namespace ganglion::agent {

// What every decision on congestion or a fault says about itself.
struct Ruling {
  // The model only if it was asked something, such as what a note or a comment means.
  Decider decided_by = Decider::kHeuristic;
  std::optional<double> confidence;  // The model's, in its least certain reading.
  bool deferred = false;             // It was unsure, and that changed the outcome.
  std::vector<const Note*> notes;    // Those that the outcome rests on.
  std::string explanation;           // What notes and precedents changed; may be empty.
  std::string training_case;         // The model's readings, for Concern::training_case.
  double milliseconds = 0;
  size_t tokens = 0;
};

std::string_view name(Decider decider);

// Puts one decision's questions to the model, or to the keyword reader if there is no model or it
// was not tuned for them, and keeps the ruling's books.
class Consultation {
 public:
  Consultation(Judge* model, Ruling& ruling);

  Result<Belief> ask(Matter matter, std::string_view words, std::string_view subject);
  // Takes the probability of what was made of an answer.
  void rely_on(double probability);
  void explain(const std::string& sentence, const Note* note = nullptr);
  void finish();

 private:
  Judge* model_;
  Ruling& ruling_;
  Stopwatch stopwatch_;
  size_t tokens_before_;
  size_t cases_ = 0;
  bool is_untuned_ = false;
};

}  // namespace ganglion::agent
