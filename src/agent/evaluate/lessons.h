#pragma once

#include <span>
#include <string>

#include "agent/evaluate/job_notes.h"

namespace ganglion::agent {

// Training cases as JSON lines. Each note is staged anew for each round, and worded by the code
// that words it for the agent. They fail on a note that is no valid site note.

// `matter` is kMove or kFault.
Result<std::string> note_lessons(std::span<const JobNote> notes, Matter matter, size_t rounds,
                                 uint64_t seed);
std::string feedback_lessons(std::span<const LabelledNote> comments, size_t rounds);
// Mostly of symptoms that the weights leave in doubt, since the model is asked about no others.
std::string cause_lessons(size_t count, uint64_t seed);

}  // namespace ganglion::agent
