#include "llm/text/conversation_values.h"

#include "llm/text/tokenizer.h"

namespace ganglion::llm {
namespace {

using jinja::Dict;
using jinja::List;

void guard_texts(JsonValue& value, const Tokenizer& guard) {
  if (auto* text = std::get_if<std::string>(&value.data)) {
    *text = guard.guarded(*text);
  } else if (auto* list = std::get_if<List>(&value.data)) {
    for (JsonValue& item : *list) guard_texts(item, guard);
  } else if (auto* dict = std::get_if<Dict>(&value.data)) {
    for (auto& [key, member] : *dict) {
      key = guard.guarded(key);
      guard_texts(member, guard);
    }
  }
}

// Templates ask whether a member is there, so an empty one is left out.
void add_if_any(Dict& members, const char* key, const std::string& text) {
  if (!text.empty()) members.push_back({key, {text}});
}

Dict as_function(Dict function) {
  return {{"type", {std::string("function")}}, {"function", {std::move(function)}}};
}

Result<JsonValue> value_of(const Message& message) {
  Dict members{{"role", {message.role}}, {"content", {message.content}}};
  for (const char* key : {"thinking", "reasoning_content"})
    add_if_any(members, key, message.thinking);
  for (const char* key : {"tool_name", "name"}) add_if_any(members, key, message.tool_name);
  add_if_any(members, "tool_call_id", message.tool_call_id);
  List calls;
  for (const ToolCall& call : message.tool_calls) {
    const auto arguments = parse_json(call.arguments);
    GANGLION_TRY(arguments.status().within("a tool call's arguments"));
    Dict each = as_function({{"name", {call.name}}, {"arguments", *arguments}});
    add_if_any(each, "id", call.id);
    calls.push_back({std::move(each)});
  }
  if (!calls.empty()) members.push_back({"tool_calls", {std::move(calls)}});
  return JsonValue{std::move(members)};
}

Result<JsonValue> value_of(const Tool& tool) {
  Dict function{{"name", {tool.name}}};
  add_if_any(function, "description", tool.description);
  const auto parameters = parse_json(
      tool.parameters.empty() ? R"({"type": "object", "properties": {}})" : tool.parameters);
  GANGLION_TRY(parameters.status().within("a tool's parameters"));
  function.push_back({"parameters", *parameters});
  return JsonValue{as_function(std::move(function))};
}

}  // namespace

Result<ConversationValues> values_of(const Conversation& conversation, const Tokenizer* guard) {
  ConversationValues values;
  for (const Message& message : conversation.messages) {
    GANGLION_ASSIGN(values.messages.emplace_back(), value_of(message));
    if (guard != nullptr) guard_texts(values.messages.back(), *guard);
  }
  for (const Tool& tool : conversation.tools) {
    GANGLION_ASSIGN(values.tools.emplace_back(), value_of(tool));
    if (guard != nullptr) guard_texts(values.tools.back(), *guard);
  }
  return values;
}

}  // namespace ganglion::llm
