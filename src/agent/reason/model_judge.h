#pragma once

#include <memory>

#include "agent/reason/judge.h"
#include "agent/reason/prompt.h"
#include "llm/session.h"

namespace ganglion::agent {

// Answers by scoring options on a language model: one prefill of the new text for each question.
class ModelJudge final : public Judge {
 public:
  static Result<std::unique_ptr<ModelJudge>> create(const std::shared_ptr<const llm::Model>& model,
                                                    size_t threads);

  Result<Belief> diagnose(const Evidence& evidence) override;
  Result<Belief> choose(const Evidence& evidence, Diagnosis diagnosis, const Plan& plan) override;
  Result<Belief> read(std::string_view note, std::string_view subject) override;
  size_t tokens() const override { return tokens_; }

 private:
  explicit ModelJudge(size_t threads) : pool_(threads) {}
  Result<std::vector<float>> logits(const Prompt& prompt);
  Result<Belief> answer(const Prompt& prompt, double temperature);

  llm::ThreadPool pool_;
  std::unique_ptr<llm::Session> session_;
  size_t tokens_ = 0;
  bool tuned_ = false;
  double note_temperature_ = 1;
};

}  // namespace ganglion::agent
