#pragma once

#include "rules/rule.h"

namespace ganglion::rules {

// Flower reads no ports in any fragment. This is a classic BPF program, as `tc ... bpf bytecode`
// takes it, for the first IPv4 fragments that the match takes. The match may test only flow keys.
std::string first_fragment_bytecode(const Match& match, bool on_any_link = false);

}  // namespace ganglion::rules
