#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "agent/reason/judge.h"

namespace ganglion::agent {

// The decision model is trained on exactly this text: a change here needs a new adapter.
// The stem and the text are tokenized apart, so that prompts with one stem share its cache.
struct Prompt {
  std::string stem;
  std::string text;
  std::vector<std::string_view> options;  // Each is scored by its first token. Static text.
  Matter matter = Matter::kEvidence;
};

// Options are in the order of Diagnosis.
Prompt diagnosis_prompt(const Evidence& evidence);
// Options are in the order of the plan's candidates.
Prompt choice_prompt(const Evidence& evidence, Diagnosis diagnosis, const Plan& plan);
// Options are in the order of Reading.
Prompt note_prompt(std::string_view note, std::string_view subject);
// For Judge::consult. Options are in the order of the matter's enumeration.
Prompt consulting_prompt(Matter matter, std::string_view words, std::string_view subject);

}  // namespace ganglion::agent
