#pragma once

#include <string>
#include <vector>

#include "agent/reason/decide.h"

namespace ganglion::agent {

// These sentences are put together from the answers that made the decision and from measured
// figures, so they cannot contradict the one or invent the other. They cite notes by line, because
// a note's own text may hold any address.

// What was seen, one fact an entry.
std::vector<std::string> describe_evidence(const Evidence& evidence);

// "eth0 htb 1: dropped 120 packets (4%) in 2.0 s, with up to 90 waiting (11 ms)".
std::string describe_congestion(const Congestion& congestion);

// "removes 99.1% of the attack and 0% of good traffic".
std::string describe_effect(const Effect& effect);

// Empty unless the chosen rules lock real clients out.
std::string lockout_warning(const Candidate& chosen);

std::string explain(const Evidence& evidence, const Plan& plan, const Decision& decision);

}  // namespace ganglion::agent
