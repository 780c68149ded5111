#pragma once

#include "agent/steer/search.h"

namespace ganglion::agent::steer {

// What can be done next about `link`, with `steps` in place: each goal there can go first or
// another way, and each of the heaviest other flows can be shaped or go another way.
std::vector<Move> moves_on(const Scene& scene, size_t link, std::span<const Step> steps);

// The moves as rules. It sets the rates of those that shape, which share the room that all other
// traffic leaves on their link `ahead` seconds from now.
std::vector<Step> steps_for(std::vector<Move>& moves, const Scene& scene, double ahead,
                            std::span<const Step> standing);

}  // namespace ganglion::agent::steer
