#pragma once

#include <functional>
#include <variant>
#include <vector>

#include "llm/generate.h"

namespace ganglion::llm {

// Continues the prompt. The constraint and drafter may be shared by the tasks of one Batcher.
struct Generate {
  GenerateOptions options;
  Emit emit;
};

// The logit of each of `options` after the prompt, without computing the other rows.
struct Score {
  std::vector<Token> options;
};

// The log-probability of each token of the prompt from `first` on. `first` is at least 1.
struct Likelihood {
  size_t first = 1;
};

// The final normed state, as a mean over the prompt's tokens or else for its last.
struct Embed {
  bool is_mean = true;
};

struct Outcome {
  size_t reused_tokens = 0;   // Of the prompt, from the cache.
  Generation generation;      // For Generate.
  std::vector<float> values;  // For the others.
};

struct Task {
  std::vector<Token> prompt;
  std::variant<Generate, Score, Likelihood, Embed> work;
  int priority = 0;  // While a higher one has work, a lower one waits.
  std::function<void(Result<Outcome>)> done;
};

}  // namespace ganglion::llm
