#pragma once

#include "agent/perceive/incident.h"
#include "rules/rule.h"

namespace ganglion::agent {

// Narrows a match until it misses the good traffic that was seen, giving up at most a few percent
// of its attack packets. It never widens the match.
rules::Match avoid_good_traffic(rules::Match match, const Incident& incident);

}  // namespace ganglion::agent
