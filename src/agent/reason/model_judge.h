#pragma once

#include <memory>

#include "agent/reason/prompt_judge.h"
#include "llm/session.h"

namespace ganglion::agent {

// Answers by scoring options on a language model: one prefill of the new text for each question.
class ModelJudge final : public PromptJudge {
 public:
  static Result<std::unique_ptr<ModelJudge>> create(const std::shared_ptr<const llm::Model>& model,
                                                    size_t threads);

  Result<Belief> answer(const Prompt& prompt) override;
  size_t tokens() const override { return tokens_; }

 private:
  explicit ModelJudge(size_t threads) : pool_(threads) {}
  Result<std::vector<float>> logits(const Prompt& prompt);

  llm::ThreadPool pool_;
  std::unique_ptr<llm::Session> session_;
  size_t tokens_ = 0;
  bool tuned_ = false;
  // By Matter. A recipe names one for each matter that it was tuned for; the others have 0.
  std::array<double, kMatterCount> temperatures_{1, 1};
};

}  // namespace ganglion::agent
