#pragma once

#include <span>

#include "agent/live/job.h"
#include "agent/reason/ruling.h"

namespace ganglion::agent {

// How a remedy stands after similar episodes, from best to worst.
enum class Standing : uint8_t { kHelped, kUntried, kFailed, kRejected };

// The operator's latest verdict counts, and else the latest outcome. Precedents are newest first.
Standing standing_of(std::string_view remedy, std::span<const Precedent> precedents);

// A comment as the model reads it; empty if it is blank, or its hours or dates do not hold.
std::string feedback_wording(std::string_view comment, int64_t unix_ns);

// What the operator's latest word asks for next time, on `remedy` or, if that is empty, on any.
// Empty if there is no comment to read.
Result<Belief> read_feedback(std::span<const Precedent> precedents, std::string_view remedy,
                             int64_t unix_ns, Consultation& consultation);

// Revises a decision on an attack. Remedies are named as name(Choice). What did not help gives way
// to the next candidate that works, what the operator rejected goes back to the operator, and a
// comment is followed. A decision that rests on a note stays, and the guards hold.
Status weigh_precedents(Decision& decision, const Evidence& evidence, const Plan& plan,
                        std::span<const Precedent> precedents, Judge* model);

}  // namespace ganglion::agent
