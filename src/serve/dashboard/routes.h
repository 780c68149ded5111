#pragma once

#include "serve/http/router.h"

namespace ganglion::agent::live {
class Agent;
}

namespace ganglion::serve::dashboard {

// The page, and what it needs besides the agent's own routes. While these exist, a thread records
// the history of `agent`, which must outlive them. With none, the history stays empty.
std::vector<Route> routes_for(const agent::live::Agent* agent);

}  // namespace ganglion::serve::dashboard
