#pragma once

#include "agent/live/job.h"
#include "agent/plan/planner.h"

namespace ganglion::agent::defend {

// Whether some suggestion would take most of these packets, wherever they go. It is cheap, and only
// a reason to look early.
bool looks_familiar(std::span<const Suggestion> suggestions, const Sample& packets);

// The newest suggestion whose rules, aimed at the incident's target, stop most of it on the twin
// and do no harm. Null if there is none.
const Suggestion* recognise(std::span<const Suggestion> suggestions, const Incident& incident);

}  // namespace ganglion::agent::defend
