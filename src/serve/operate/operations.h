#pragma once

#include "rules/rule.h"
#include "serve/http/chores.h"
#include "serve/http/router.h"

namespace ganglion::agent::live {
class Agent;
}
namespace ganglion::agent::memory {
class Memory;
}

// What an operator can ask of the agent, the same over HTTP and from the command line.
namespace ganglion::serve {

struct Operated {
  agent::memory::Memory* memory = nullptr;
  agent::live::Agent* agent = nullptr;  // Null when none runs, and memory alone can answer.
};

// `name` is a route's path after "/agent/". Returns a JSON object. It checks no permission.
Result<std::string> operate(const Operated& on, std::string_view name, const Fields& request,
                            const std::string& actor);

// Whatever can change a rule, now or in a later decision, needs kAdmin, and runs on `changes`. The
// rest runs on `lookups`. All three must outlive the routes. The dashboard's are among them.
std::vector<Route> agent_routes(const Operated& on, Chores& lookups, Chores& changes);

// Removes all that is Ganglion's in this network namespace, and adds the ids of the rules.
Status clear_every_back_end(std::vector<std::string>& ids);

// From the members that a rule has in every answer: action, filter, pps and so on.
Result<rules::Rule> rule_from(const Fields& fields);

}  // namespace ganglion::serve
