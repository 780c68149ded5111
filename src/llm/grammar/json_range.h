#pragma once

#include <cmath>

#include "llm/grammar/grammar.h"

namespace ganglion::llm {

struct NumberRange {
  double low = -INFINITY;
  double high = INFINITY;
  bool excludes_low = false;
  bool excludes_high = false;
};

// JSON numbers within the range: whole ones of up to 15 digits, or else those with up to 12 digits
// before the point and 6 after it.
Grammar::Rule number_in(Grammar& grammar, const NumberRange& range, bool is_whole);

}  // namespace ganglion::llm
