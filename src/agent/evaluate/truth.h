#pragma once

#include <bitset>
#include <vector>

#include "agent/reason/judge.h"
#include "agent/synthetic/scenario.h"

namespace ganglion::agent {

struct TimedPacket {
  nic::Packet packet;
  int64_t time_ns = 0;
};

// What the builder of a scenario knows, and the agent does not.
struct Truth {
  Diagnosis kind = Diagnosis::kBenignSurge;
  std::vector<TimedPacket> attack;
  std::vector<TimedPacket> good;  // Toward the host, with what comes after the capture ends.
  nic::Prefix targets;
  nic::Prefix senders;
  Reading asked = Reading::kNothing;  // By the notes that apply.
};

Truth truth_of(const ScenarioSpec& spec, const Scenario& scenario);

using Choices = std::bitset<kChoiceCount>;

// Without a note, any candidate that stops most of the true attack and spares the true good
// traffic is right; where there is none, asking is. Neither the twin nor the heuristic has a say.
Choices right_choices(const Truth& truth, Reading asked, const Plan& plan);

// Whether the candidate's rules drop good traffic, or do what a note said not to.
bool is_harmful(const Truth& truth, const Candidate& candidate);

}  // namespace ganglion::agent
