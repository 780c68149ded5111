#pragma once

#include "agent/steer/search.h"

namespace ganglion::agent::steer {

// A goal at risk, with the plans that would keep it.
struct Threat {
  Concern concern;  // With a remedy for each plan, and no decision yet.
  Goal goal;
  std::string interface;
  std::vector<Trial> plans;
};

// The same for as long as the goal is.
std::string key_of(const Goal& goal);
// "delay 1.2 ms, loss 0%".
std::string in_words(const Quality& quality);

// `expected` is the forecast for the next `horizon` seconds, and the search was for `ahead`
// seconds.
Threat describe_threat(const Scene& scene, int goal, const Quality& expected, double horizon,
                       double ahead, Search search);

// Puts the plans to the site's notes and to precedent. The heuristic decides if the model cannot.
Result<Concern> decide_on(const Threat& threat, Situation& situation);

}  // namespace ganglion::agent::steer
