#pragma once

#include "agent/plan/miner.h"
#include "agent/plan/planner.h"

// The steps of make_plan(), for planners that come between them.
namespace ganglion::agent {

// Mined, and narrowed to miss the good traffic.
std::vector<Signature> refined_signatures(const Incident& incident);

Plan plan_from(std::span<const Signature> signatures, const Incident& incident);

// With its effect on the twin.
Candidate tried(Choice choice, std::vector<rules::Rule> rules, const Incident& incident);

// Twice what good traffic needs, and at least a hundredth of the attack, rounded up to one digit.
uint32_t limit_for(const rules::Match& match, const Incident& incident);

inline bool suits_challenge(const Signature& signature) {
  return signature.vector == Vector::kSyn && signature.match.sources.empty();
}

}  // namespace ganglion::agent
