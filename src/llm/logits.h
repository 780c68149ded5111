#pragma once

#include <span>
#include <vector>

#include "base/status.h"
#include "llm/token.h"

namespace ganglion::llm {

// The rest of this file needs finite logits, and at least one.
Status check_finite(std::span<const float> logits);

// Of equals, the first.
Token likeliest(std::span<const float> logits);
// Sets `out` to at most `count` tokens, the likeliest first.
void find_likeliest(std::span<const float> logits, size_t count, std::vector<Token>& out);
// A logit less this is a log-probability.
float log_sum_exp(std::span<const float> logits);

}  // namespace ganglion::llm
