#pragma once

#include <optional>
#include <string>
#include <vector>

namespace ganglion::llm {

struct ToolCall {
  std::string name;
  std::string arguments;  // A JSON object.
  std::string id;
};

struct Tool {
  std::string name;
  std::string description;
  std::string parameters;  // A JSON schema, or empty for a tool that takes none.
};

struct Message {
  std::string role;  // "system", "user", "assistant" or "tool".
  std::string content;
  std::string thinking;
  std::vector<ToolCall> tool_calls;
  std::string tool_name;  // These two say what a tool's message answers.
  std::string tool_call_id;
};

struct Conversation {
  std::vector<Message> messages;
  std::vector<Tool> tools;
  std::optional<bool> thinks;  // Empty leaves it to the model.
};

}  // namespace ganglion::llm
