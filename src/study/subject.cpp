#include "study/subject.h"

#include <filesystem>

#include "base/text.h"
#include "llm/batch/batcher.h"
#include "llm/model.h"
#include "models/ollama/go_template.h"

namespace ganglion::study {
namespace {

constexpr std::string_view kMessageMark = "MESSAGE-GOES-HERE";
// For a server's code, tokenizer and scratch space.
constexpr uint64_t kServerAllowance = 256'000'000;

Result<models::ModelCard> card_of(const WeightsSource& source, const Subject& subject,
                                  uint64_t memory) {
  if (subject.is_file()) return models::ModelCard{.weights_path = subject.argument};
  auto card = source.catalog.find(subject.name);
  if (card.status().code() == Code::kNotFound) {
    if (!source.pull) return failure(Code::kNotFound, "missing here; --pull would fetch it");
    GANGLION_TRY(source.pull(subject.name, memory));
    card = source.catalog.find(subject.name);
  }
  GANGLION_TRY(card.status());
  return **card;
}

Result<std::string> marked_prompt(const models::ModelCard& card, const llm::Model& model) {
  llm::Conversation conversation;
  if (!card.system.empty()) conversation.messages.push_back({"system", card.system});
  conversation.messages.push_back({"user", std::string(kMessageMark)});
  if (!card.go_template.empty()) {
    GANGLION_ASSIGN(const auto go, models::GoTemplate::parse(card.go_template));
    return go.render(conversation, nullptr);
  }
  const auto jinja = model.chat_template();
  if (jinja.status().code() == Code::kNotFound) return std::string(kMessageMark);
  GANGLION_TRY(jinja.status());
  return jinja->render(conversation.messages);
}

}  // namespace

Subject Subject::of(const std::string& argument) {
  std::error_code ignored;
  const std::filesystem::path path(argument);
  if (path.extension() == ".gguf") return {argument, printable(path.stem().string())};
  if (!std::filesystem::is_regular_file(path, ignored)) return {argument, argument};
  return {std::filesystem::absolute(path, ignored), printable(path.filename().string())};
}

Status too_large(uint64_t needed, uint64_t memory) {
  return failure(Code::kSystem, "too large: it needs {}, and there is room for {}",
                 with_si_prefix(static_cast<double>(needed), "B"),
                 with_si_prefix(static_cast<double>(memory), "B"));
}

Result<Weights> WeightsSource::find(const Subject& subject, size_t context, uint64_t memory) const {
  GANGLION_ASSIGN(const models::ModelCard card, card_of(*this, subject, memory));
  if (!card.adapter_path.empty()) return failure(Code::kUnsupported, "it has an adapter");
  GANGLION_ASSIGN(const auto model, llm::Model::load(card.weights_path));
  GANGLION_ASSIGN(const auto details, models::ModelDetails::of_file(card.weights_path));
  llm::SessionOptions options;
  options.context = options.cache_tokens = std::min(context, model->shape().max_context);
  const size_t file_bytes = model->file().bytes().size();
  const uint64_t needed =
      file_bytes + llm::Batcher::memory_needed(*model, options) + kServerAllowance;
  if (needed > memory) return too_large(needed, memory);
  GANGLION_ASSIGN(const std::string text, marked_prompt(card, *model));
  const size_t mark = text.find(kMessageMark);
  if (mark == std::string::npos) return invalid("its chat template leaves out the message");
  return Weights{
      .path = card.weights_path,
      .description = fmt::format("{} {}, {} bytes, fingerprint {:016x}", details.parameter_size,
                                 details.quantization, file_bytes, model->fingerprint()),
      .bytes_needed = needed,
      .before = text.substr(0, mark),
      .after = text.substr(mark + kMessageMark.size())};
}

}  // namespace ganglion::study
