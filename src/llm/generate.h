#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "llm/sampler.h"
#include "llm/session.h"

namespace ganglion::llm {

class Constraint;
class Drafter;

struct GenerateOptions {
  size_t max_tokens = 256;
  SamplerOptions sampler;
  // With one, the reply is always whole: it is closed early if the tokens run out.
  Constraint* constraint = nullptr;
  Drafter* drafter = nullptr;
};

enum class StopReason : uint8_t { kEndOfText, kMaxTokens, kContextFull, kCancelled };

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

// Continues `prompt`. `emit` gets the text as it comes, always as whole UTF-8 characters, and
// returns false to cancel.
Result<Generation> generate(Session& session, std::span<const Token> prompt,
                            const GenerateOptions& options,
                            const std::function<bool(std::string_view)>& emit);

}  // namespace ganglion::llm
