#pragma once

#include <memory>

#include "agent/reason/judge.h"
#include "agent/reason/prompt.h"
#include "llm/session.h"

namespace ganglion::agent {

// Answers by scoring options on a language model: one prefill of the new text for each question.
class ModelJudge final : public Judge {
 public:
  // An empty `adapter_path` means the built-in adapter, which is used if the model is its base.
  static Result<std::unique_ptr<ModelJudge>> load(const std::string& model_path,
                                                  const std::string& adapter_path, size_t threads);

  // False for a stock model, whose choices are close to chance.
  bool is_tuned() const { return tuned_; }

  Result<Belief> diagnose(const Evidence& evidence) override;
  Result<Belief> choose(const Evidence& evidence, Diagnosis diagnosis, const Plan& plan) override;
  Result<Belief> read(std::string_view note, std::string_view subject) override;

 private:
  explicit ModelJudge(size_t threads) : pool_(threads) {}
  Result<std::vector<float>> logits(const Prompt& prompt);
  Result<Belief> answer(const Prompt& prompt, double temperature);

  llm::ThreadPool pool_;
  std::unique_ptr<llm::Session> session_;
  bool tuned_ = false;
  double note_temperature_ = 1;
};

}  // namespace ganglion::agent
