#pragma once

#include "agent/steer/observer.h"

namespace ganglion::agent::steer {

// Whether a remedy keeps its goal, by the queue that the service now waits in. It never says
// kNoLongerNeeded, which takes more than a moment to know. `others` is in force for other goals.
Assessment assess_remedy(const Observer& observer, int goal, const Remedy& remedy,
                         std::span<const Step> others, std::span<const rules::Counters> counters);

// Whether the goal would be kept with room to spare if `own` went.
bool is_safe_unaided(const Scene& scene, int goal, double horizon, std::span<const Step> own,
                     std::span<const Step> others);

}  // namespace ganglion::agent::steer
