#pragma once

#include <memory>

#include "base/status.h"
#include "llm/text/conversation.h"

namespace ganglion::llm {
class Tokenizer;
}

namespace ganglion::models {

namespace go {
struct Node;
}

// The chat template of an Ollama model, in Go's text/template language. Immutable and thread-safe.
class GoTemplate {
 public:
  static Result<GoTemplate> parse(std::string_view source);

  // The prompt as Ollama would make it. With a `guard`, the result is for its Specials::kGuarded.
  // With a `suffix`, the last message is the text before a gap that the model is to fill.
  Result<std::string> render(const llm::Conversation& conversation, const llm::Tokenizer* guard,
                             std::string_view suffix = {}) const;

 private:
  std::shared_ptr<const go::Node> root_;
  bool takes_messages_ = false;
};

}  // namespace ganglion::models
