#include "serve/schedule/prompt_format.h"

#include <algorithm>

#include "base/text.h"

namespace ganglion::serve {
namespace {

using Tokens = std::vector<llm::Token>;

// Models attend to their first tokens whatever those say, so a cut keeps them.
constexpr size_t kKeptTokens = 4;

bool is_system(const llm::Message& message) { return message.role == "system"; }

// A role goes into the prompt beside special tokens, so it must not be just any text.
Status check_roles(const llm::Conversation& conversation) {
  for (const llm::Message& message : conversation.messages) {
    if (message.role.empty() || message.role.size() > 32 ||
        message.role.find_first_not_of("abcdefghijklmnopqrstuvwxyz_") != std::string::npos) {
      return invalid("'{}' is not a role", printable(message.role.substr(0, 40)));
    }
  }
  return {};
}

llm::Conversation with_preamble(const Prompt& prompt, const models::ModelCard& card) {
  llm::Conversation whole = prompt.conversation;
  std::vector<llm::Message>& messages = whole.messages;
  if (messages.empty()) return whole;
  if (!is_system(messages.front()) && !card.system.empty())
    messages.insert(messages.begin(), {"system", card.system});
  if (prompt.tokens.empty() && prompt.suffix.empty()) {
    messages.insert(std::find_if_not(messages.begin(), messages.end(), is_system),
                    card.messages.begin(), card.messages.end());
  }
  return whole;
}

// How many messages could be dropped so that a user still speaks first. Ascending, without 0.
std::vector<size_t> possible_drops(const std::vector<llm::Message>& messages) {
  std::vector<size_t> counts;
  size_t before = 0;
  for (const llm::Message& message : messages) {
    if (message.role == "user" && before > 0) counts.push_back(before);
    before += is_system(message) ? 0 : 1;
  }
  return counts;
}

}  // namespace

Abilities Abilities::of_template(std::string_view source) {
  return {llm::CallSyntax::of_template(source), source.find("</think>") != std::string_view::npos,
          source.find(".Suffix") != std::string_view::npos};
}

Result<PromptFormat> PromptFormat::choose(const Prompt& prompt, const models::ModelCard& card,
                                          const Result<llm::ChatTemplate>& built_in,
                                          const llm::Tokenizer& tokenizer) {
  PromptFormat format;
  format.card_ = &card;
  format.tokenizer_ = &tokenizer;
  if (prompt.conversation.messages.empty()) return format;
  GANGLION_TRY(check_roles(prompt.conversation));
  std::string_view source = prompt.go_template.empty() ? card.go_template : prompt.go_template;
  if (source.empty() && built_in.status().code() != Code::kNotFound) {
    GANGLION_TRY(built_in.status());
    format.jinja_ = &*built_in;
    source = built_in->source();
  } else {
    GANGLION_ASSIGN(format.go_,
                    models::GoTemplate::parse(source.empty() ? "{{ .Prompt }}" : source));
  }
  format.abilities_ = Abilities::of_template(source);
  return format;
}

Result<std::string> PromptFormat::render(llm::Conversation conversation,
                                         const std::string& suffix) const {
  if (go_) return go_->render(conversation, tokenizer_, suffix);
  // As in Ollama, a last message of the assistant's is the start of the reply.
  std::vector<llm::Message>& messages = conversation.messages;
  std::string start;
  if (messages.size() > 1 && messages.back().role == "assistant" &&
      messages.back().tool_calls.empty()) {
    start = tokenizer_->guarded(messages.back().content);
    messages.pop_back();
  }
  GANGLION_ASSIGN(const std::string text, jinja_->render_conversation(conversation, tokenizer_));
  return text + start;
}

Result<Tokens> PromptFormat::encode(const Prompt& prompt, llm::Conversation conversation,
                                    size_t dropped) const {
  std::string text = prompt.text;
  llm::Specials specials = llm::Specials::kParse;
  if (!conversation.messages.empty()) {
    std::vector<llm::Message> kept;
    for (llm::Message& message : conversation.messages) {
      if (is_system(message) || dropped == 0) {
        kept.push_back(std::move(message));
      } else {
        --dropped;
      }
    }
    conversation.messages = std::move(kept);
    GANGLION_ASSIGN(text, render(std::move(conversation), prompt.suffix));
    specials = llm::Specials::kGuarded;
  }
  if (prompt.tokens.empty()) return tokenizer_->encode_prompt(text, specials);
  Tokens tokens = prompt.tokens;
  for (const llm::Token token : tokenizer_->encode(text, specials)) tokens.push_back(token);
  return tokens;
}

Result<Tokens> PromptFormat::fit(const Request& request, std::optional<bool> thinks, size_t wanted,
                                 size_t most, Answer& answer) const {
  llm::Conversation conversation = with_preamble(request.prompt, *card_);
  conversation.thinks = thinks;
  GANGLION_ASSIGN(Tokens tokens, encode(request.prompt, conversation, 0));
  const std::vector<size_t> drops = possible_drops(conversation.messages);
  if (tokens.size() > wanted && request.overflow != Overflow::kRefuse && !drops.empty()) {
    answer.dropped_messages =
        *std::partition_point(drops.begin(), drops.end() - 1, [&](size_t count) {
          const auto shorter = encode(request.prompt, conversation, count);
          return shorter.ok() && shorter->size() > wanted;
        });
    GANGLION_ASSIGN(tokens, encode(request.prompt, conversation, answer.dropped_messages));
  }
  if (tokens.size() <= most) return tokens;
  if (request.overflow != Overflow::kCut || wanted <= kKeptTokens) {
    return invalid("the prompt has {} tokens and the context has room for {}; raise num_ctx",
                   tokens.size(), most);
  }
  answer.dropped_tokens = tokens.size() - wanted;
  tokens.erase(tokens.begin() + kKeptTokens, tokens.begin() + kKeptTokens + answer.dropped_tokens);
  return tokens;
}

}  // namespace ganglion::serve
