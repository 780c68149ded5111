#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "llm/sampler.h"
#include "llm/session.h"

namespace ganglion::llm {

struct GenerateOptions {
  size_t max_tokens = 256;
  SamplerOptions sampler;
};

enum class StopReason : uint8_t { kEndOfText, kMaxTokens, kContextFull, kCancelled };

struct Generation {
  StopReason stop = StopReason::kMaxTokens;
  size_t tokens = 0;        // Generated, not counting the one that ends the text.
  size_t decode_steps = 0;  // Passes through the model after the prompt's.
  double prefill_seconds = 0;
  double decode_seconds = 0;
};

// Continues `prompt`. `emit` gets the text as it comes, always as whole UTF-8 characters, and
// returns false to cancel.
Result<Generation> generate(Session& session, std::span<const Token> prompt,
                            const GenerateOptions& options,
                            const std::function<bool(std::string_view)>& emit);

}  // namespace ganglion::llm
