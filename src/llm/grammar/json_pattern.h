#pragma once

#include "llm/grammar/grammar.h"

namespace ganglion::llm {

// JSON strings, with their quotes, that a regular expression matches from end to end. A class such
// as '.' or [^a] stands for its printable ASCII characters only. Refuses look-arounds and
// back-references.
Result<Grammar::Rule> string_matching(Grammar& grammar, std::string_view pattern);

// The pattern for a schema's "format", such as "date-time". Empty for one that is not enforced.
std::string pattern_of_format(std::string_view format);

}  // namespace ganglion::llm
