#pragma once

#include <functional>
#include <memory>
#include <thread>

#include "agent/live/counsel.h"
#include "agent/reason/prompt_judge.h"
#include "base/units.h"

namespace ganglion::serve {

// The agent's decision model, on a thread of its own. It shares no queue with the models that are
// served, so chat never stands in front of a decision.
class ModelCounsel final : public agent::live::Counsel {
 public:
  using Load = std::function<Result<std::unique_ptr<agent::PromptJudge>>()>;

  // Returns at once. `load` runs on the model's thread, and must own what it uses.
  ModelCounsel(Load load, Seconds timeout, ByteSize cache);
  // Loading cannot be cut short, so that is left to go on.
  ~ModelCounsel() override;

  State state() const override;
  Result<Answer> ask(const agent::Prompt& prompt) override;
  Seconds expected(const agent::Prompt& prompt) const override;

 private:
  struct Shared;

  Seconds timeout_;
  std::shared_ptr<Shared> shared_;
  std::thread thread_;
};

}  // namespace ganglion::serve
