#pragma once

#include "agent/reason/diagnosis.h"
#include "agent/synthetic/floods.h"

namespace ganglion::agent {

struct ScenarioSpec {
  Diagnosis kind = Diagnosis::kSynFlood;
  uint64_t seed = 0;
  Vantage vantage;
  bool has_background = true;
  bool goes_on = false;  // Also write the good traffic that follows the capture.
  FloodTool tool;
  std::optional<nic::Prefix> senders;  // Of the event, in the host's family. Otherwise anywhere.
};

// Synthetic traffic whose truth is known from how it was built.
struct Scenario {
  nic::FrameStore event;  // The attack, or the surge that only looks like one.
  nic::FrameStore background;
  nic::FrameStore later;  // Not part of merged().

  nic::FrameStore merged() const;
};

Scenario generate_scenario(const ScenarioSpec& spec);

// Draws the kind, the address family, the vantage and whether there is good traffic.
ScenarioSpec random_scenario(uint64_t seed);

}  // namespace ganglion::agent
