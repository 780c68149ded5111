#pragma once

#include <string>

#include "rules/rule.h"

namespace ganglion::rules {

// The match in tcpdump's syntax, for the capture that its framing came from.
// The framing must not be opaque.
std::string tcpdump_filter(const Match& match);

}  // namespace ganglion::rules
