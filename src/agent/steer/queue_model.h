#pragma once

#include <cstdint>
#include <vector>

#include "agent/steer/network.h"

namespace ganglion::agent::steer {

// A packet on its way through the twin, or several that travel as one.
struct Parcel {
  double born = 0;
  double time = 0;  // When it reaches the next queue.
  float bytes = 0;
  float packets = 0;  // Those that are still alive,
  float lost = 0;     // and those that were dropped.
  uint32_t origin = 0;
  bool is_first = false;
};

// Passes parcels, which are in order of time, through a token bucket with two drop-tail lanes, as
// htb is. The first lane always goes first. Each parcel's time becomes that of its departure.
void serve(std::vector<Parcel>& parcels, const Bottleneck& bottleneck, double standing_bytes = 0);

}  // namespace ganglion::agent::steer
