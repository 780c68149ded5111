#pragma once

#include <optional>
#include <span>

#include "agent/perceive/incident.h"
#include "rules/rule.h"

namespace ganglion::agent {

// Shares of good traffic. Up to the first, a rule counts as harmless. Beyond the second it is never
// proposed, whatever a model or a note says.
constexpr double kHarmlessCollateral = 0.001;
constexpr double kMaxCollateral = 0.02;

// What a set of rules would have done to an incident's traffic.
struct Effect {
  double attack_removed = 0;
  // Empty when there is too little good traffic to judge by, or it lacks a field that decides.
  std::optional<double> normal_removed;
  bool locks_out = false;  // Real clients could no longer use the attacked service.
};

// The share of a sample that `match` takes; 0 for an empty sample.
double share_matched(const rules::Match& match, const Sample& sample);

// Packets a second, on average over the sample, that `match` takes.
double rate_matched(const rules::Match& match, const Sample& sample);

// Replays the incident's attack and good traffic through the rules; a packet meets the first that
// matches. A rate limit removes attack and good packets alike. A challenge is taken to stop what
// never completed a handshake, and nothing else.
Effect replay(std::span<const rules::Rule> rules, const Incident& incident);

}  // namespace ganglion::agent
