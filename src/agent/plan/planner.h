#pragma once

#include <string_view>
#include <vector>

#include "agent/twin/twin.h"

namespace ganglion::agent {

enum class Choice : uint8_t { kDrop, kChallenge, kRateLimit, kAskOperator, kNothing };
constexpr size_t kChoiceCount = 5;
std::string_view name(Choice choice);

struct Candidate {
  Choice choice = Choice::kNothing;
  std::vector<rules::Rule> rules;
  Effect effect;

  bool is_harmless() const {
    return !effect.locks_out && effect.normal_removed.value_or(0) <= kHarmlessCollateral;
  }
  bool is_permitted() const { return effect.normal_removed.value_or(0) <= kMaxCollateral; }
};

// In the order of Choice. Asking the operator and doing nothing are always there.
struct Plan {
  std::vector<Candidate> candidates;

  const Candidate* find(Choice choice) const;
};

// Builds the candidates from the incident's packets alone, and tries each on the twin.
Plan make_plan(const Incident& incident);

}  // namespace ganglion::agent
