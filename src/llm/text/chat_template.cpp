#include "llm/text/chat_template.h"

#include "llm/text/conversation_values.h"
#include "llm/text/jinja/renderer.h"

namespace ganglion::llm {
namespace {

constexpr size_t kMaxSourceBytes = 64 << 10;

}  // namespace

Result<ChatTemplate> ChatTemplate::parse(std::string_view source, std::string bos_token,
                                         std::string eos_token) {
  if (source.size() > kMaxSourceBytes) {
    return failure(Code::kUnsupported, "the chat template is longer than {} bytes",
                   kMaxSourceBytes);
  }
  ChatTemplate parsed;
  parsed.source_ = source;
  parsed.bos_token_ = std::move(bos_token);
  parsed.eos_token_ = std::move(eos_token);
  try {
    parsed.root_ = std::make_shared<jinja::Node>(jinja::parse(source));
  } catch (const jinja::Error& error) {
    return failure(Code::kUnsupported, "cannot read the chat template: {}", error.what());
  }
  return parsed;
}

Result<std::string> ChatTemplate::render(std::span<const Message> messages, bool open_reply) const {
  return render_conversation({{messages.begin(), messages.end()}}, nullptr, open_reply);
}

Result<std::string> ChatTemplate::render_conversation(const Conversation& conversation,
                                                      const Tokenizer* guard,
                                                      bool open_reply) const {
  GANGLION_ASSIGN(ConversationValues values, values_of(conversation, guard));
  jinja::Scope globals{{"add_generation_prompt", {open_reply}},
                       {"bos_token", {bos_token_}},
                       {"eos_token", {eos_token_}},
                       // Templates test that the function is defined before calling it.
                       {"strftime_now", {true}}};
  globals["messages"].data = std::move(values.messages);
  if (!values.tools.empty()) globals["tools"].data = std::move(values.tools);
  if (conversation.thinks) globals["enable_thinking"].data = *conversation.thinks;
  try {
    return jinja::render(*root_, std::move(globals));
  } catch (const jinja::Error& error) {
    return invalid("cannot apply the chat template: {}", error.what());
  }
}

}  // namespace ganglion::llm
