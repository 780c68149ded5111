#include "agent/reason/prompt_judge.h"

namespace ganglion::agent {

Result<Belief> PromptJudge::diagnose(const Evidence& evidence) {
  return answer(diagnosis_prompt(evidence));
}

Result<Belief> PromptJudge::choose(const Evidence& evidence, Diagnosis diagnosis,
                                   const Plan& plan) {
  GANGLION_ASSIGN(const Belief by_candidate, answer(choice_prompt(evidence, diagnosis, plan)));
  Belief belief(kChoiceCount);
  for (size_t index = 0; index < by_candidate.size(); ++index) {
    belief[static_cast<size_t>(plan.candidates[index].choice)] = by_candidate[index];
  }
  return belief;
}

Result<Belief> PromptJudge::read(std::string_view note, std::string_view subject) {
  return answer(note_prompt(note, subject));
}

Result<Belief> PromptJudge::consult(Matter matter, std::string_view words,
                                    std::string_view subject) {
  return answer(consulting_prompt(matter, words, subject));
}

}  // namespace ganglion::agent
