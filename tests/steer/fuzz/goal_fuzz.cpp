#include <cstdlib>

#include "agent/steer/goal.h"
#include "agent/steer/quantity.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace ganglion::agent;
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  if (const auto rate = parse_bit_rate(text); rate.ok() && !(*rate > 0)) std::abort();
  const auto notes = parse_notes(text);
  if (!notes.ok()) return 0;
  for (const Note& note : *notes) {
    if (is_only_a_goal(note) && !looks_like_goal(note)) std::abort();
    const auto goal = read_goal(note);
    if (!goal.ok()) continue;
    if (goal->limits().empty() || goal->service().empty() || !(goal->delay.value_or(1) > 0) ||
        !(goal->loss.value_or(0) < 1) || goal->sources.size() > Goal::kMaxSources) {
      std::abort();
    }
  }
  return 0;
}
