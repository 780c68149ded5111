#pragma once

#include "models/shrink/quality.h"

namespace ganglion::models {

// Tokens a second.
struct Speed {
  double prefill = 0;
  double decode = 0;
};

// The best of a few short rounds, in which the models take turns.
Result<std::array<Speed, 2>> compare_speed(const ModelPair& models, llm::ThreadPool& pool);

}  // namespace ganglion::models
