#pragma once

#include <optional>

#include "agent/perceive/classifier.h"
#include "agent/perceive/episode.h"
#include "agent/perceive/incident.h"

namespace ganglion::agent {

// Sorts a finished episode's packets into attack and good traffic, with hindsight. `history` is a
// sample of the packets that no episode claimed. Empty if the alarm turns out to be false.
std::optional<Incident> conclude(const Episode& episode, const Reservoir& history,
                                 const Classifier& classifier);

}  // namespace ganglion::agent
