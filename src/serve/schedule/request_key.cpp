#include "serve/schedule/request_key.h"

#include <algorithm>
#include <ctime>

namespace ganglion::serve {
namespace {

constexpr double kMaxContext = 1 << 24;

class KeyWriter {
 public:
  template <typename... Parts>
  void add(const Parts&... parts) {
    (put(parts), ...);
  }
  std::string take() { return std::move(key_); }

 private:
  template <typename Scalar>
  requires std::is_scalar_v<Scalar>
  void put(Scalar value) { key_.append(reinterpret_cast<const char*>(&value), sizeof value); }
  void put(const std::string& text) {
    put(text.size());
    key_ += text;
  }
  template <typename T>
  void put(const std::optional<T>& value) {
    add(value.has_value(), value.value_or(T()));
  }
  template <typename T>
  void put(const std::vector<T>& items) {
    put(items.size());
    for (const T& item : items) put(item);
  }

  // Each names every member, so that a new one does not compile until it is here too.
  void put(const std::pair<llm::Token, float>& bias) { add(bias.first, bias.second); }
  void put(const llm::ToolCall& call) {
    const auto& [name, arguments, id] = call;
    add(name, arguments, id);
  }
  void put(const llm::Tool& tool) {
    const auto& [name, description, parameters] = tool;
    add(name, description, parameters);
  }
  void put(const llm::Message& message) {
    const auto& [role, content, thinking, calls, tool, call] = message;
    add(role, content, thinking, calls, tool, call);
  }
  void put(const Prompt& prompt) {
    const auto& [text, conversation, tokens, go_template, suffix] = prompt;
    const auto& [messages, tools, thinks] = conversation;
    add(text, messages, tools, thinks, tokens, go_template, suffix);
  }
  void put(const Generate& work) {
    const auto& [sampling, schema, must_call, several, odds, wants_tokens] = work;
    const auto& [temperature, top_k, top_p, min_p, repeat, presence, frequency, window, max_tokens,
                 seed, stops, biases] = sampling;
    add(temperature, top_k, top_p, min_p, repeat, presence, frequency, window, max_tokens, seed,
        stops, biases, schema, must_call, several, odds, wants_tokens);
  }
  void put(const Score& work) { put(work.options); }
  void put(const Embed& work) { put(work.inputs); }
  void put(const Load& /*work*/) {}

  std::string key_;
};

// A template may say what day it is.
int today() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  localtime_r(&now, &parts);
  return parts.tm_year * 366 + parts.tm_yday;
}

}  // namespace

void complete(Request& request, const models::ModelCard& card, size_t default_context) {
  if (request.context == 0) {
    const double stored = std::min(card.number("num_ctx").value_or(0), kMaxContext);
    request.context = stored >= 1 ? static_cast<size_t>(stored) : default_context;
  }
  auto* work = std::get_if<Generate>(&request.work);
  if (work == nullptr) return;
  Sampling& sampling = work->sampling;
  for (const SamplingOption& option : kSamplingOptions) {
    std::optional<double>& value = sampling.*option.member;
    if (!value) value = card.number(option.name).value_or(option.usual);
  }
  if (!sampling.seed)
    sampling.seed =
        static_cast<int64_t>(std::clamp(card.number("seed").value_or(-1), -1.0, 0x1p62));
  if (*sampling.temperature <= 0) sampling.seed = 0;
}

bool is_repeatable(const Request& request) {
  if (const auto* work = std::get_if<Generate>(&request.work)) return *work->sampling.seed >= 0;
  return !std::holds_alternative<Load>(request.work);
}

std::string request_key(const Request& request, const models::ModelCard& card) {
  KeyWriter key;
  key.add(card.digest, today(), request.prompt, request.context, request.overflow,
          request.work.index());
  std::visit([&](const auto& work) { key.add(work); }, request.work);
  return key.take();
}

}  // namespace ganglion::serve
