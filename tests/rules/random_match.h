#pragma once

#include "base/random.h"
#include "rules/rule.h"

namespace ganglion::rules {

// A match that `example` satisfies, but for a spared source.
inline Match random_match(Random& random, const nic::Packet& example) {
  Match match{example.framing, nic::Prefix(example.destination, random.pick({128, 120, 110}))};
  if (random.chance(0.2)) match.sources = {example.source, example.source.plus(1)};
  if (random.chance(0.2)) match.spared_sources = {example.source.plus(1), example.source.plus(2)};
  if (random.chance(0.2) && example.framing.tunnel == nic::Tunnel::kNone)
    match.source_mac = example.source_mac;
  match.set({Field::kProtocol, {{example.next_header, example.next_header}}});
  for (int index = 1; index <= static_cast<int>(Field::kTtl); ++index) {
    const auto field = static_cast<Field>(index);
    const auto value = value_of(example, field);
    if (!value || random.chance(0.7)) continue;
    const bool exact = field == Field::kLaterFragment || random.chance(0.5);
    Condition condition{field, {{exact ? *value : *value / 2, *value}}};
    if (!exact && *value < 40) condition.ranges.push_back({*value + 4, 60});
    match.set(condition);
  }
  return match;
}

}  // namespace ganglion::rules
