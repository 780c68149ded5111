#include "llm/sampler.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ganglion::llm {

Token Sampler::pick(std::span<const float> logits) {
  if (options_.temperature <= 0) {
    return static_cast<Token>(std::max_element(logits.begin(), logits.end()) - logits.begin());
  }
  const size_t kept = options_.top_k == 0 ? logits.size() : std::min(options_.top_k, logits.size());
  ranked_.resize(logits.size());
  std::iota(ranked_.begin(), ranked_.end(), 0);
  std::partial_sort(ranked_.begin(), ranked_.begin() + kept, ranked_.end(), [&](Token a, Token b) {
    return logits[a] > logits[b] || (logits[a] == logits[b] && a < b);
  });
  cumulative_.resize(kept);
  double sum = 0;
  for (size_t i = 0; i < kept; ++i) {
    cumulative_[i] = sum +=
        std::exp((logits[ranked_[i]] - logits[ranked_[0]]) / options_.temperature);
  }
  const auto last =
      std::lower_bound(cumulative_.begin(), cumulative_.end() - 1, options_.top_p * sum);
  return ranked_[std::upper_bound(cumulative_.begin(), last, random_.unit() * *last) -
                 cumulative_.begin()];
}

}  // namespace ganglion::llm
