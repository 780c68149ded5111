#include "agent/reason/training_case.h"

#include "base/json_text.h"

namespace ganglion::agent {

std::string case_line(std::string_view kind, std::span<const Answered> questions) {
  std::vector<std::string> objects;
  for (const auto& [task, prompt, answer] : questions) {
    objects.push_back(
        JsonObject()
            .add("task", task)
            .add("text", prompt.text)
            .raw("options", json_strings({prompt.options.begin(), prompt.options.end()}))
            .add("answer", answer)
            .str());
  }
  return JsonObject()
             .add("kind", kind)
             .add("stem", questions.front().prompt.stem)
             .raw("questions", json_list(objects))
             .str() +
         "\n";
}

std::string training_case(const Evidence& evidence, const Plan& plan, const Decision& decision) {
  const auto chosen = plan.find(decision.choice_without_notes) - plan.candidates.data();
  const std::array questions{
      Answered{"kind", diagnosis_prompt(evidence), static_cast<size_t>(decision.diagnosis)},
      Answered{"action", choice_prompt(evidence, decision.diagnosis, plan),
               static_cast<size_t>(chosen)}};
  return case_line(words(decision.diagnosis).name, questions);
}

}  // namespace ganglion::agent
