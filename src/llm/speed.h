#pragma once

#include "llm/session.h"

namespace ganglion::llm {

// One timed completion.
struct SpeedSample {
  size_t prompt_tokens = 0;
  double prefill_seconds = 0;
  size_t decode_tokens = 0;
  double decode_seconds = 0;

  double prefill_rate() const { return static_cast<double>(prompt_tokens) / prefill_seconds; }
  double decode_rate() const { return static_cast<double>(decode_tokens) / decode_seconds; }
};

// Runs the prompt, of which the session may have a prefix, and then `steps` greedy steps.
Result<SpeedSample> time_completion(Session& session, std::vector<Token> prompt, size_t steps);

// How many times as long a step of `tokens` tokens takes as a step of one, with every logit.
Result<double> relative_step_time(Session& session, std::vector<Token> prompt, size_t tokens);

// What a step must read from memory, with `context` tokens before it.
size_t bytes_of_a_step(const Model& model, const SessionOptions& options, size_t context);

}  // namespace ganglion::llm
