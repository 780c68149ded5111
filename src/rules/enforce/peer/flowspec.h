#pragma once

#include "rules/enforce/peer/speaker.h"

namespace ganglion::rules {

// As BackEnd::cannot_express().
std::string beyond_flowspec(const Rule& rule, const Settings& settings);

// The routes that do what the rule does. Those that accept come first: they spare the allowlist,
// and win by FlowSpec's own order, in which the more specific route decides.
std::vector<BgpRoute> flowspec_routes(const Rule& rule, const Allowlist& allowlist);

}  // namespace ganglion::rules
