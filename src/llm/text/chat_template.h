#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/status.h"
#include "llm/text/conversation.h"

namespace ganglion::llm {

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

 private:
  std::shared_ptr<const jinja::Node> root_;
  std::string bos_token_;
  std::string eos_token_;
};

}  // namespace ganglion::llm
