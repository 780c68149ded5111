#pragma once

#include "llm/text/conversation.h"
#include "llm/text/json_value.h"

namespace ganglion::llm {

class Tokenizer;

// A conversation in the shapes of OpenAI's API, which templates expect.
struct ConversationValues {
  jinja::List messages;
  jinja::List tools;
};

// With a `guard`, every text passes through Tokenizer::guarded(). Fails on JSON that is not.
Result<ConversationValues> values_of(const Conversation& conversation, const Tokenizer* guard);

}  // namespace ganglion::llm
