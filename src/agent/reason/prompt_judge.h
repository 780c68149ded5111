#pragma once

#include "agent/reason/prompt.h"

namespace ganglion::agent {

// Puts every question as a prompt, so that a model, or a wrapper around one, has one call to
// answer.
class PromptJudge : public Judge {
 public:
  // A probability for each option, or none at all if it was not tuned for the prompt's matter.
  virtual Result<Belief> answer(const Prompt& prompt) = 0;

  Result<Belief> diagnose(const Evidence& evidence) final;
  Result<Belief> choose(const Evidence& evidence, Diagnosis diagnosis, const Plan& plan) final;
  Result<Belief> read(std::string_view note, std::string_view subject) final;
  Result<Belief> consult(Matter matter, std::string_view words, std::string_view subject) final;
};

}  // namespace ganglion::agent
