#include "llm/text/call_syntax.h"

#include "llm/text/json_value.h"

namespace ganglion::llm {
namespace {

// The length of the JSON object that starts `text`, or 0 if it does not end.
size_t object_length(std::string_view text) {
  size_t depth = 0;
  bool in_string = false;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '\\') {
      ++at;
    } else if (text[at] == '"') {
      in_string = !in_string;
    } else if (!in_string && text[at] == '{') {
      ++depth;
    } else if (!in_string && text[at] == '}' && --depth == 0) {
      return at + 1;
    }
  }
  return 0;
}

}  // namespace

std::optional<CallSyntax> CallSyntax::of_template(std::string_view source) {
  const auto has = [&](std::string_view text) { return source.find(text) != std::string::npos; };
  const bool takes_tools =
      has(".Tools") || has("in tools") || has("if tools") || has("tools |") || has("tools|");
  if (!takes_tools) return std::nullopt;
  if (has("<tool_call>")) {
    return CallSyntax{"<tool_call>", "<tool_call>\n", "arguments", "\n</tool_call>\n<tool_call>\n",
                      "\n</tool_call>"};
  }
  if (has("[TOOL_CALLS]"))
    return CallSyntax{"[TOOL_CALLS]", "[TOOL_CALLS][", "arguments", ", ", "]"};
  return CallSyntax{R"({"name":)", "", has(R"("parameters": )") ? "parameters" : "arguments"};
}

std::vector<ToolCall> CallSyntax::read(std::string_view text) const {
  std::vector<ToolCall> calls;
  for (size_t start = 0; (start = text.find('{')) != std::string_view::npos;) {
    text.remove_prefix(start);
    const size_t length = object_length(text);
    const auto call = parse_json(text.substr(0, length));
    if (!call.ok()) break;
    const JsonValue* name = call->find({std::string("name")});
    const JsonValue* arguments = call->find({std::string(arguments_key)});
    if (name == nullptr || name->as<std::string>() == nullptr || arguments == nullptr) break;
    calls.push_back({name->text(), arguments->json(JsonValue::kCompact)});
    text.remove_prefix(length);
  }
  return calls;
}

}  // namespace ganglion::llm
