#pragma once

#include "agent/reason/prompt.h"

// A question of a decision as a chat with a model that was never tuned for it.
namespace ganglion::remote {

enum class Dialect : uint8_t { kOllama, kOpenAi };

// Unless `is_plain`, it also holds the reply to a schema and asks for its tokens' odds, which not
// every server allows.
std::string chat_request(const agent::Prompt& prompt, Dialect dialect, const std::string& model,
                         bool is_plain);

// The option that the reply names gets the probability of its tokens. Where the server gives no
// odds, that is the least that counts as sure.
Result<agent::Belief> belief_from_chat(std::string_view response, Dialect dialect,
                                       const agent::Prompt& prompt);

}  // namespace ganglion::remote
