#pragma once

#include <span>
#include <string>

#include "agent/reason/decide.h"
#include "agent/reason/prompt.h"

namespace ganglion::agent {

struct Answered {
  std::string_view task;
  Prompt prompt;
  size_t answer = 0;
};

// One JSON line, as the trainer reads it. The questions share the first one's stem.
std::string case_line(std::string_view kind, std::span<const Answered> questions);

// What was decided on the evidence alone, for Concern::training_case.
std::string training_case(const Evidence& evidence, const Plan& plan, const Decision& decision);

}  // namespace ganglion::agent
