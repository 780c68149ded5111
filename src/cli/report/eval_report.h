#pragma once

#include "agent/evaluate/scorecard.h"

namespace ganglion::cli {

// The heuristic always runs, so that every figure has the same figure with no model beside it.
struct Evaluation {
  struct Column {
    std::string judge;
    agent::Scorecard card;
    std::vector<std::string> misses;
  };

  std::string job;
  std::string notes;  // The split or file.
  int64_t seed = 0;
  std::vector<Column> columns;
  double peak_memory_bytes = 0;
};

std::string describe_miss(size_t number, const agent::Mark& mark);

std::string as_text(const Evaluation& evaluation);
std::string as_json(const Evaluation& evaluation);

}  // namespace ganglion::cli
