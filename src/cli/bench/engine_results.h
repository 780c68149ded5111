#pragma once

#include "cli/bench/series.h"
#include "llm/speed.h"

namespace ganglion::cli {

struct EngineResult {
  std::string name;
  Series prefill;  // Tokens a second. Empty if it was not timed.
  Series decode;
  Series bandwidth_share;
  size_t peak_bytes = 0;
  llm::SpeedSample last;
};

struct EngineResults {
  std::string model;
  size_t threads = 0;
  size_t rounds = 0;
  size_t file_bytes = 0;
  size_t cache_bytes = 0;
  Series bandwidth;  // GB/s.
  Series step_of_four;
  std::vector<EngineResult> engines;  // Ours first.

  std::string text() const;
  std::string json() const;
};

}  // namespace ganglion::cli
