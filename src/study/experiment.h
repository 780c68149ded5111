#pragma once

#include "study/journal.h"
#include "study/results.h"
#include "study/target.h"

namespace ganglion::study {

struct Experiment {
  std::vector<Subject> subjects;
  std::vector<Target> targets;  // The first is compared with each of the others.
  size_t repetitions = 30;
  size_t loss_repetitions = 3;
  size_t packets_per_second = 20'000;
  size_t tokens = 180;
  size_t threads = 1;
  double temperature = 0.8;
  uint64_t memory = 0;  // For local servers; 0 is what is free as each model starts.
  std::function<bool()> is_cancelled = [] { return false; };    // Abandons the round in hand.
  std::function<bool()> is_out_of_time = [] { return false; };  // Asked between rounds.
  std::function<void(const std::string&)> report = [](const std::string&) {};

  size_t context() const;
  // Measures the rounds that the journal lacks. In a round each target answers the same prompt, in
  // an order that rotates. A target's trouble is a part of the results, and no failure of this.
  Result<Results> run(const WeightsSource& source, Journal& journal) const;
};

}  // namespace ganglion::study
