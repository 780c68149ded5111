#pragma once

#include <algorithm>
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

template <typename Enum>
struct Likeliest {
  Enum value;
  double probability;
};

template <typename Enum>
Likeliest<Enum> likeliest(const Belief& belief) {
  const auto best = std::max_element(belief.begin(), belief.end());
  return {static_cast<Enum>(best - belief.begin()), *best};
}

// What a note says to one move against congestion, from the freest to the strictest.
enum class Leave : uint8_t { kYes, kSilent, kAsk, kNever };
constexpr size_t kLeaveCount = 4;

// What a note asks for one fault.
enum class Handling : uint8_t { kSilent, kFix, kAsk, kTell, kQuiet };
constexpr size_t kHandlingCount = 5;

// What a question is about. The last four are answered by a Leave, a Handling, a Reading and a
// Fault.
enum class Matter : uint8_t { kEvidence, kNote, kMove, kFault, kFeedback, kCause };
constexpr size_t kMatterCount = 6;

inline std::string_view name(Matter matter) {
  constexpr std::array<std::string_view, kMatterCount> kNames{"evidence", "note",     "move",
                                                              "fault",    "feedback", "cause"};
  return kNames.at(static_cast<size_t>(matter));
}

// Answers the questions of which a decision is made. A model and the heuristic both can.
class Judge {
 public:
  virtual ~Judge() = default;

  virtual Result<Belief> diagnose(const Evidence& evidence) = 0;
  // Choices that the plan lacks get 0.
  virtual Result<Belief> choose(const Evidence& evidence, Diagnosis diagnosis,
                                const Plan& plan) = 0;
  virtual Result<Belief> read(std::string_view note, std::string_view subject) = 0;
  // What an operator's words say on a move, a fault or the next episode, or what cause some
  // symptoms have. Empty from a judge that was never taught the matter.
  virtual Result<Belief> consult(Matter /*matter*/, std::string_view /*words*/,
                                 std::string_view /*subject*/) {
    return Belief();
  }
  // Computed so far, beyond any cached prefix.
  virtual size_t tokens() const { return 0; }
};

}  // namespace ganglion::agent
