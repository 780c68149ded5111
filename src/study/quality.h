#pragma once

#include "study/scenarios.h"

namespace ganglion::study {

// What code can tell of a free-text answer. It finds words, and does not understand negation.
struct Quality {
  double score = 0;      // A third each for naming the cause, a remedy and the subject.
  double by_chance = 0;  // Its mean score on the other scenarios, which stock phrases also earn.
  size_t invented_addresses = 0;  // Distinct IPv4 addresses that the report does not have.
  double repeated_share = 0;      // Of its runs of four words, those in the report or said before.
};

// An answer that repeats more than this is easy to guess, which flatters speculation.
constexpr double kRepetitiveShare = 0.5;

Quality judge(const Scenario& scenario, std::string_view answer);

}  // namespace ganglion::study
