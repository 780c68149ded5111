#pragma once

#include <functional>
#include <optional>

#include "agent/perceive/classifier.h"
#include "agent/perceive/episode.h"
#include "agent/perceive/incident.h"

namespace ganglion::agent {

// Sorts a finished episode's packets into attack and good traffic, with hindsight. `history` is a
// sample of the packets that no episode claimed. Empty if the alarm turns out to be false.
std::optional<Incident> conclude(const Episode& episode, const Reservoir& history,
                                 const Classifier& classifier);

// Classifier::in_hindsight() for each packet.
using Hindsight = std::function<std::vector<Vector>(const Sample&)>;

// The same for the part of an open episode that `claimed` holds. Both samples carry their weights.
// Only a flood's first moments are at hand, which the trickle before it would outweigh. So that
// counts neither as the attack nor as good traffic.
std::optional<Incident> conclude_so_far(const Episode& episode, Sample claimed,
                                        const Sample& history, const Hindsight& hindsight);

}  // namespace ganglion::agent
