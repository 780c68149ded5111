#pragma once

#include "rules/rule.h"

namespace ganglion::rules {

// Its name in a message, such as "source port".
std::string_view name(Field field);
uint32_t largest_value(Field field);
inline bool is_transport(Field field) {
  return field >= Field::kSourcePort && field <= Field::kIcmpCode;
}

std::vector<Range> common_part(const std::vector<Range>& some, const std::vector<Range>& others);

// A match that takes the same packets, with its lists sorted and its ranges apart and within their
// fields. Fails if it can take no packet, or tests a transport field without naming its protocol.
Result<Match> normal_form(Match match);

}  // namespace ganglion::rules
