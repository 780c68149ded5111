#pragma once

#include <span>
#include <vector>

#include "base/random.h"
#include "base/status.h"
#include "llm/token.h"

namespace ganglion::llm {

struct SamplerOptions {
  double temperature = 0;  // 0 always takes the likeliest token.
  size_t top_k = 40;       // 0 keeps every token.
  double top_p = 0.95;     // Keeps the fewest tokens whose probabilities reach this sum.
  uint64_t seed = 0;
  double min_p = 0;  // Drops tokens less likely than this share of the likeliest.
  // The penalties fall on tokens among the last `penalty_window` of the prompt and reply.
  double repeat_penalty = 1;     // Divides a positive logit, and multiplies a negative one.
  double presence_penalty = 0;   // Subtracted once.
  double frequency_penalty = 0;  // Subtracted for each appearance.
  size_t penalty_window = 64;
  std::vector<std::pair<Token, float>> biases;  // Added to these tokens' logits.

  Status check() const;
};

// Picks tokens from logits. The same seed and logits give the same tokens.
class Sampler {
 public:
  explicit Sampler(const SamplerOptions& options) : options_(options), random_(options.seed) {}

  // `logits` are finite, and there is at least one. They are those of `candidates`, which ascend,
  // or else of the whole vocabulary. `history` is what the penalties look at.
  Token pick(std::span<const float> logits, std::span<const Token> history = {},
             std::span<const Token> candidates = {});

 private:
  std::span<const float> adjusted(std::span<const float> logits, std::span<const Token> history,
                                  std::span<const Token> candidates);
  Token draw(std::span<const float> logits);

  SamplerOptions options_;
  Random random_;
  std::vector<float> adjusted_;
  std::vector<Token> recent_;
  std::vector<Token> ranked_;
  std::vector<double> cumulative_;
};

}  // namespace ganglion::llm
