#include "llm/text/chat_template.h"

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
  jinja::List list;
  for (const Message& message : messages) {
    list.push_back({jinja::Dict{{"role", {message.role}}, {"content", {message.content}}}});
  }
  try {
    return jinja::render(*root_, {{"messages", {list}},
                                  {"add_generation_prompt", {open_reply}},
                                  {"bos_token", {bos_token_}},
                                  {"eos_token", {eos_token_}},
                                  // Templates test that the function is defined before calling it.
                                  {"strftime_now", {true}}});
  } catch (const jinja::Error& error) {
    return invalid("cannot apply the chat template: {}", error.what());
  }
}

}  // namespace ganglion::llm
