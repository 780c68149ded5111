#pragma once

#include <string_view>

#include "rules/rule.h"

namespace ganglion::rules {

constexpr size_t kMaxFilterBytes = 16384;

// The inverse of tcpdump_filter(), in normal form, for plain and VLAN-tagged packets. Any part of
// tcpdump's syntax that a Match cannot hold is an error that quotes it.
Result<Match> parse_filter(std::string_view filter);

}  // namespace ganglion::rules
