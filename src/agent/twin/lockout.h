#pragma once

#include "agent/perceive/incident.h"
#include "rules/rule.h"

namespace ganglion::agent {

// Whether dropping `match` would shut real clients out of the service under attack. The capture
// may hold no such clients, so typical ones are tried as well as those that were seen.
bool locks_out_clients(const rules::Match& match, const Incident& incident);

}  // namespace ganglion::agent
