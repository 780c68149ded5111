#include "agent/reason/model_judge.h"

#include "agent/notes/note.h"
#include "llm/calibration.h"

namespace ganglion::agent {
namespace {

// A token holds at least one byte, and replacing an invalid byte or an address makes at most four.
constexpr size_t kContext = 4 * kMaxNoteBytes + 64;

}  // namespace

Result<std::unique_ptr<ModelJudge>> ModelJudge::create(
    const std::shared_ptr<const llm::Model>& model, size_t threads) {
  std::unique_ptr<ModelJudge> judge(new ModelJudge(threads));
  judge->tuned_ = model->is_tuned_to_decide();
  for (size_t matter = 0; matter < kMatterCount; ++matter) {
    const auto temperature = model->decision_settings().number(
        fmt::format("ganglion.decision.{}_temperature", name(static_cast<Matter>(matter))));
    if (temperature.ok() && *temperature > 0) judge->temperatures_.at(matter) = *temperature;
  }
  GANGLION_ASSIGN(auto session, llm::Session::create(model, judge->pool_, {.context = kContext}));
  session.warm_up(false);
  judge->session_ = std::make_unique<llm::Session>(std::move(session));
  return judge;
}

Result<std::vector<float>> ModelJudge::logits(const Prompt& prompt) {
  const llm::Tokenizer& tokenizer = session_->model().tokenizer();
  std::vector<llm::Token> tokens = tokenizer.encode(prompt.stem);
  const std::vector<llm::Token> text = tokenizer.encode(prompt.text);
  tokens.insert(tokens.end(), text.begin(), text.end());
  std::vector<llm::Token> options;
  for (const std::string_view option : prompt.options) {
    const std::vector<llm::Token> encoded = tokenizer.encode(option);
    if (encoded.empty()) return invalid("the model's vocabulary cannot spell '{}'", option);
    options.push_back(encoded.front());
  }
  auto scores = session_->score(tokens, options);
  if (scores.ok()) tokens_ += tokens.size() - session_->reused_tokens();
  return scores;
}

Result<Belief> ModelJudge::answer(const Prompt& prompt) {
  const double temperature = temperatures_.at(static_cast<size_t>(prompt.matter));
  if (temperature == 0) return Belief();
  GANGLION_ASSIGN(const std::vector<float> scores, logits(prompt));
  if (tuned_) return llm::calibrated_probabilities(scores, temperature);
  // A stock model likes some words whatever the evidence says, so that liking is taken out.
  GANGLION_ASSIGN(const std::vector<float> bias, logits({"N/A", prompt.text, prompt.options}));
  return llm::calibrated_probabilities(scores, temperature, bias);
}

}  // namespace ganglion::agent
