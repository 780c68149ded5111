#pragma once

#include "agent/live/counsel.h"
#include "serve/http/fields.h"

// One question of a decision, and its answer, as JSON between Ganglions.
namespace ganglion::remote {

constexpr size_t kMaxQuestionBytes = 4096;  // Of its stem and text together.
constexpr size_t kMaxMessageBytes = 32 << 10;

std::string question_json(const agent::Prompt& prompt);
// Refuses an option that no prompt of this program has.
Result<agent::Prompt> question_from(const serve::Fields& fields);

// A failure becomes {"error": ...}.
std::string answer_json(const Result<agent::Belief>& belief);
// A probability for each of `options`, or none if the model was not tuned for the matter.
Result<agent::Belief> answer_from(std::string_view json, size_t options);

}  // namespace ganglion::remote
