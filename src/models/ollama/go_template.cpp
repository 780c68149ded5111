#include "models/ollama/go_template.h"

#include <algorithm>

#include "base/text.h"
#include "llm/text/conversation_values.h"
#include "llm/text/tokenizer.h"
#include "models/ollama/go_executor.h"

namespace ganglion::models {
namespace {

using llm::jinja::Dict;
using llm::jinja::List;
using llm::jinja::Value;

constexpr size_t kMaxSourceBytes = 64 << 10;

bool uses_field(const go::Node& node, std::string_view name) {
  return (node.kind == go::Node::Kind::kField && node.names[0] == name) ||
         std::any_of(node.children.begin(), node.children.end(),
                     [&](const go::Node& child) { return uses_field(child, name); });
}

// Neighbours of one role become one message, unless either has to do with a tool.
llm::Conversation collated(const llm::Conversation& conversation) {
  llm::Conversation result{{}, conversation.tools, conversation.thinks};
  for (const llm::Message& message : conversation.messages) {
    llm::Message* last = result.messages.empty() ? nullptr : &result.messages.back();
    if (last != nullptr && last->role == message.role && message.role != "tool" &&
        message.tool_calls.empty()) {
      last->content += "\n\n" + message.content;
    } else {
      result.messages.push_back(message);
    }
  }
  return result;
}

std::string text_at(const Value& message, const char* key) {
  return message.find({std::string(key)})->text();
}

// For a template of one exchange, which is run once for each.
std::string render_exchanges(const go::Node& root, const List& messages, const Dict& common,
                             go::Budget& budget) {
  std::string text;
  std::string system;
  std::string prompt;
  std::string response;
  const auto flush = [&](bool is_last) {
    Dict data = common;
    data.insert(data.end(), {{"System", {std::exchange(system, "")}},
                             {"Prompt", {std::exchange(prompt, "")}},
                             {"Response", {std::exchange(response, "")}}});
    text += go::execute(root, {std::move(data)}, is_last, budget);
  };
  for (const Value& message : messages) {
    const std::string role = text_at(message, "role");
    if (role == "tool") continue;
    if ((role == "system" && !prompt.empty()) || (role != "assistant" && !response.empty()))
      flush(false);
    (role == "system" ? system : role == "user" ? prompt : response) = text_at(message, "content");
  }
  flush(true);
  return text;
}

}  // namespace

Result<GoTemplate> GoTemplate::parse(std::string_view source) {
  if (source.size() > kMaxSourceBytes)
    return invalid("template error: it is longer than {} bytes", kMaxSourceBytes);
  try {
    go::Node root = go::parse(source);
    GoTemplate parsed;
    parsed.takes_messages_ = uses_field(root, "Messages");
    if (!parsed.takes_messages_ && !uses_field(root, "Response"))
      root.children.push_back(go::parse("{{ .Response }}"));
    parsed.root_ = std::make_shared<go::Node>(std::move(root));
    return parsed;
  } catch (const llm::jinja::Error& error) {
    return invalid("template error: {}", printable(error.what()));
  }
}

Result<std::string> GoTemplate::render(const llm::Conversation& conversation,
                                       const llm::Tokenizer* guard, std::string_view suffix) const {
  GANGLION_ASSIGN(llm::ConversationValues values, llm::values_of(collated(conversation), guard));
  Dict data{{"Think", {conversation.thinks.value_or(false)}},
            {"IsThinkSet", {conversation.thinks.has_value()}}};
  go::Budget budget;
  try {
    if (!suffix.empty() && !values.messages.empty()) {
      data.push_back({"Prompt", {text_at(values.messages.back(), "content")}});
      data.push_back({"Suffix", {guard != nullptr ? guard->guarded(suffix) : std::string(suffix)}});
    } else if (takes_messages_) {
      std::vector<std::string> system;
      for (const Value& message : values.messages) {
        if (text_at(message, "role") == "system") system.push_back(text_at(message, "content"));
      }
      data.push_back({"System", {joined(system, "\n\n")}});
      data.push_back({"Messages", {std::move(values.messages)}});
      data.push_back({"Tools", {std::move(values.tools)}});
    } else {
      return render_exchanges(*root_, values.messages, data, budget);
    }
    return go::execute(*root_, {std::move(data)}, false, budget);
  } catch (const llm::jinja::Error& error) {
    return invalid("cannot apply the template: {}", printable(error.what()));
  }
}

}  // namespace ganglion::models
