#pragma once

#include <functional>

#include "agent/plan/planner.h"

namespace ganglion::agent {

// A plan of only such rules as the data plane at hand would take.
struct LivePlan {
  Plan plan;
  // A drop, challenge or limit for each part of the attack, where the parts need different ones.
  std::optional<Candidate> composed;
  std::vector<rules::Match> signatures;  // What the attack looks like, whatever can be done.
  std::string refusal;                   // Why a part of it has no rule, if one has none.
};

using Admits = std::function<Status(const rules::Rule&)>;

// A match that is refused is tried without the tests that a card lacks, and split into narrower
// prefixes. A match that a card can offload is preferred where the twin clears it.
//
// `strays` are earlier packets that may be innocent, or the attack's start. Matches keep clear of
// them where that costs little, but taking them does not count as harm.
LivePlan make_live_plan(const Incident& incident, const Sample& strays, const Admits& admits);

}  // namespace ganglion::agent
