#pragma once

#include <vector>

#include "study/interval.h"
#include "study/journal.h"

namespace ganglion::study {

// One model on one target.
struct Cell {
  std::string model;
  std::string target;
  bool is_remote = false;
  std::string skipped;  // The reason, if any.
  std::string failed;
  std::vector<Trial> trials;

  std::optional<Interval> mean(std::string_view name) const;
  size_t count(bool has_traffic) const;
};

// The first target's figures as a share of another's, over the rounds in which both wrote the same
// number of tokens in one sitting.
struct Comparison {
  std::string model;
  std::string target;
  std::string against;
  std::map<std::string, Interval> ratios;  // By figure, and kUnrepetitive.

  // The time again, without the rounds in which an answer was repetitive.
  static constexpr const char* kUnrepetitive = "seconds_without_repetitive";
};

struct Results {
  size_t repetitions = 0;
  size_t loss_repetitions = 0;
  size_t tokens = 0;
  std::vector<Cell> cells;  // By model, and then by target.
  std::map<std::string, std::string> conditions;

  // Gives the cells their trials.
  void fill(const Records& records);
  // "complete", "partial", "skipped" or "failed".
  std::string_view state_of(const Cell& cell) const;
  std::vector<Comparison> comparisons() const;
  // What a reader must know before trusting a cell's figures.
  std::vector<std::string> caveats(const Cell& cell) const;
};

}  // namespace ganglion::study
