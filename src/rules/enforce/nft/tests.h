#pragma once

#include "rules/rule.h"

// A match as the tests of an nftables rule.
namespace ganglion::rules {

std::string network_tests(const Match& match);
// For at most one VLAN tag. It starts with a space.
std::string link_tests(const Match& match);

}  // namespace ganglion::rules
