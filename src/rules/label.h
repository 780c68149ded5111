#pragma once

#include "rules/rule.h"

namespace ganglion::rules {

std::optional<Action> action_named(std::string_view text);

// All of a rule on one line, such as "rate_limit 100 dst host 10.0.0.1" or "reroute 0 out
// via=10.0.1.2 dst net 10.0.5.0/24". Data planes and files keep it, so every later version must
// read it. What is read back is in normal form.
std::string label_of(const Rule& rule);
Result<Rule> rule_from_label(std::string_view label);
// 16 hexadecimal digits that depend on the label alone.
std::string id_of(const Rule& rule);

// For people, all but the filter: "rate_limit 5.0 Mbit/s, outgoing" or "reroute via 10.0.1.2".
std::string action_text(const Rule& rule);

}  // namespace ganglion::rules
