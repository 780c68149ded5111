#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/status.h"
#include "llm/text/conversation.h"

namespace ganglion::llm {

class Tokenizer;

namespace jinja {
struct Node;
}

// A model's Jinja chat template. Immutable and thread-safe. docs/engine.md lists the syntax that
// is understood and the limits; anything beyond them is an error.
class ChatTemplate {
 public:
  static Result<ChatTemplate> parse(std::string_view source, std::string bos_token = {},
                                    std::string eos_token = {});

  // The text of the conversation. With `open_reply` it ends where the assistant starts to speak.
  // Special tokens spelled in a message are copied like any other text.
  Result<std::string> render(std::span<const Message> messages, bool open_reply = true) const;
  // The same with tools. With a `guard`, the result is for its Specials::kGuarded.
  Result<std::string> render_conversation(const Conversation& conversation, const Tokenizer* guard,
                                          bool open_reply = true) const;

  const std::string& source() const { return source_; }

 private:
  std::string source_;
  std::shared_ptr<const jinja::Node> root_;
  std::string bos_token_;
  std::string eos_token_;
};

}  // namespace ganglion::llm
