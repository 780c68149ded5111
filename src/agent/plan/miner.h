#pragma once

#include <vector>

#include "agent/perceive/incident.h"
#include "rules/rule.h"

namespace ganglion::agent {

struct Signature {
  rules::Match match;
  Vector vector = Vector::kTrusted;
};

constexpr size_t kMaxSignatures = 8;

// Covers the attack with a few matches, largest first. Each holds every trait that its part of the
// attack shares, whether or not good traffic was seen to differ in it.
std::vector<Signature> mine_signatures(const Incident& incident);

}  // namespace ganglion::agent
