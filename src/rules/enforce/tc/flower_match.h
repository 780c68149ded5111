#pragma once

#include "rules/rule.h"

// A match in flower's language. Each text starts with a space.
namespace ganglion::rules {

// Empty for a prefix of no length, with which flower would match nothing.
std::string prefix_test(std::string_view key, const nic::Prefix& prefix);
bool tests_transport(const Match& match);
// One for each filter. They leave out the VLAN, and first fragments if they test the transport.
std::vector<std::string> flower_matches(const Match& match);

}  // namespace ganglion::rules
