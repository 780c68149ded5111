#pragma once

#include "rules/rule.h"

namespace ganglion::rules {

// Whether a card's flow table, as tc flower and OVS reach it, has a key for the field.
bool is_flow_key(Field field);

// How many entries of such a table the match takes. Ranges of ports and flags become masks, and
// each other value needs an entry of its own.
uint64_t flow_entries(const Match& match);

// Whether the rule is of a kind that a card can take over from its cores: a drop or packet rate
// limit on arriving packets, in at most 64 entries. Of two rules that do equally well on the twin,
// prefer such a one.
bool is_offloadable(const Rule& rule);

// The match without the tests that a flow table has no key for. It is wider, so it is only a
// candidate for the twin to judge.
Match offloadable_part(Match match);

struct Masked {
  uint32_t value = 0;
  uint32_t mask = 0;
};
// The entries that together take just the condition's values.
std::vector<Masked> masked_values(const Condition& condition);

}  // namespace ganglion::rules
