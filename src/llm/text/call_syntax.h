#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "llm/text/conversation.h"

namespace ganglion::llm {

// How a model writes tool calls: `open`, then objects such as {"name": "f", "arguments": {}} with
// `between` between them, then `close`.
struct CallSyntax {
  std::string_view trigger;  // The start of that text, which tells it from an ordinary reply.
  std::string_view open;
  std::string_view arguments_key;
  std::string_view between;  // Empty if the model makes one call at a time.
  std::string_view close;

  // From the source of a Jinja or Go template. Empty if it has no place for tools.
  static std::optional<CallSyntax> of_template(std::string_view source);

  // The whole calls in `text`, which starts with the trigger.
  std::vector<ToolCall> read(std::string_view text) const;
};

}  // namespace ganglion::llm
