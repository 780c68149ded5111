#pragma once

#include <array>
#include <string_view>

#include "agent/plan/planner.h"
#include "agent/reason/diagnosis.h"

namespace ganglion::agent {

// What a site note asks for one kind of traffic.
enum class Reading : uint8_t { kNothing, kAllow, kAsk, kLimit, kDrop };
constexpr size_t kReadingCount = 5;

inline std::string_view name(Reading reading) {
  constexpr std::array<std::string_view, kReadingCount> kNames{"none", "allow", "ask", "limit",
                                                               "drop"};
  return kNames.at(static_cast<size_t>(reading));
}

// For any reading but kNothing, which leaves the choice as it was.
inline Choice choice_for(Reading reading) {
  constexpr std::array kChoices{Choice::kNothing, Choice::kAskOperator, Choice::kRateLimit,
                                Choice::kDrop};
  return kChoices.at(static_cast<size_t>(reading) - 1);
}

// Probabilities, indexed by an enumeration.
using Belief = std::vector<double>;

// Answers the three questions of which a decision is made. A model and the heuristic both can.
class Judge {
 public:
  virtual ~Judge() = default;

  virtual Result<Belief> diagnose(const Evidence& evidence) = 0;
  // Choices that the plan lacks get 0.
  virtual Result<Belief> choose(const Evidence& evidence, Diagnosis diagnosis,
                                const Plan& plan) = 0;
  virtual Result<Belief> read(std::string_view note, std::string_view subject) = 0;
  // Computed so far, beyond any cached prefix.
  virtual size_t tokens() const { return 0; }
};

}  // namespace ganglion::agent
