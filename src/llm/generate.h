#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "llm/sampler.h"
#include "llm/session.h"

namespace ganglion::llm {

class Batcher;
class Constraint;
class Drafter;

// Log-probabilities at temperature 1, before penalties and constraints. A forced token has 0.
struct TokenOdds {
  Token token = 0;
  float log_probability = 0;
  std::vector<std::pair<Token, float>> likeliest;
};

struct GenerateOptions {
  size_t max_tokens = 256;
  SamplerOptions sampler;
  // With one, the reply is always whole: it is closed early if the tokens run out.
  Constraint* constraint = nullptr;
  Drafter* drafter = nullptr;
  // How many tokens to guess in a step. If empty, as many as pay for themselves.
  std::optional<size_t> guesses;
  // If not empty, the reply is free until it has spelled this, and constrained from there on.
  std::string trigger;
  // The reply ends before the first of these, however it is cut into tokens.
  std::vector<std::string> stops;
  // If set, gets each token before its text is emitted, with this many of the likeliest.
  std::function<void(const TokenOdds&)> see_odds;
  size_t alternatives = 0;
};

// Gets the text as it comes, always as whole UTF-8 characters. Returns false to cancel.
using Emit = std::function<bool(std::string_view)>;

enum class StopReason : uint8_t { kEndOfText, kMaxTokens, kContextFull, kCancelled, kStopText };

struct Generation {
  StopReason stop = StopReason::kMaxTokens;
  size_t tokens = 0;             // Generated, not counting the one that ends the text.
  size_t decode_steps = 0;       // Passes through the model after the prompt's.
  size_t tokens_at_prefill = 0;  // Made before the first of those.
  size_t forced = 0;             // Tokens that the constraint left no choice in.
  size_t guessed = 0;
  size_t accepted = 0;  // Of those guessed.
  double prefill_seconds = 0;
  double decode_seconds = 0;
};

// Adds one task, and steps until it is done.
Result<Generation> generate(Batcher& batcher, std::span<const Token> prompt,
                            const GenerateOptions& options, const Emit& emit);

}  // namespace ganglion::llm
