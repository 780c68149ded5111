#pragma once

#include <span>
#include <string>
#include <string_view>

namespace ganglion::study {

// A report of trouble, and what a good answer to it says. Each key lists alternatives, split by
// '|', that match in any case at the start of a word. A report never holds its cause or remedy.
struct Scenario {
  std::string_view name;
  std::string_view report;
  std::string_view cause;
  std::string_view remedy;
  std::string_view subject;  // The address or device at the heart of it.
};

std::span<const Scenario> scenarios();

// Repetitions go through the scenarios in turn.
const Scenario& scenario_of(size_t repetition);

// It starts with the repetition's number, so that no server has the rest in a cache of prefixes.
std::string prompt_of(size_t repetition);

constexpr std::string_view kWarmUpPrompt = "Describe what a network switch does.";

}  // namespace ganglion::study
