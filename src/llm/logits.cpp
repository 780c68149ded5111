#include "llm/logits.h"

#include <algorithm>
#include <cmath>

namespace ganglion::llm {
namespace {

constexpr size_t kChunk = 64;

// Calls visit(token) for each logit above `floor`, which `visit` may raise. Most chunks have none,
// and the test for that is a vector loop.
template <typename Visit>
void for_each_above(std::span<const float> logits, const float& floor, const Visit& visit) {
  for (size_t start = 0; start < logits.size(); start += kChunk) {
    const size_t end = std::min(start + kChunk, logits.size());
    int above = 0;
    for (size_t i = start; i < end; ++i) above += logits[i] > floor ? 1 : 0;
    for (size_t i = start; above > 0 && i < end; ++i) {
      if (logits[i] > floor) visit(static_cast<Token>(i));
    }
  }
}

}  // namespace

Status check_finite(std::span<const float> logits) {
  int bad = 0;
  for (const float logit : logits) bad += std::abs(logit) < INFINITY ? 0 : 1;
  if (bad == 0) return {};
  return invalid("the model computed a value that is not a number; its weights are corrupt");
}

Token likeliest(std::span<const float> logits) {
  Token best = 0;
  float floor = logits[0];
  for_each_above(logits, floor, [&](Token token) { floor = logits[best = token]; });
  return best;
}

void find_likeliest(std::span<const float> logits, size_t count, std::vector<Token>& out) {
  const auto is_likelier = [&](Token a, Token b) {
    return logits[a] > logits[b] || (logits[a] == logits[b] && a < b);
  };
  out.clear();
  if (count == 0) return;
  float floor = -INFINITY;
  for_each_above(logits, floor, [&](Token token) {
    out.push_back(token);
    if (out.size() < 2 * count) return;
    std::nth_element(out.begin(), out.begin() + count - 1, out.end(), is_likelier);
    out.resize(count);
    floor = logits[out.back()];
  });
  std::sort(out.begin(), out.end(), is_likelier);
  out.resize(std::min(count, out.size()));
}

float log_sum_exp(std::span<const float> logits) {
  const float largest = logits[likeliest(logits)];
  // A whole vocabulary below this would add less than a float can show.
  const float floor = std::nextafter(largest - 30, -INFINITY);
  double sum = 0;
  for_each_above(logits, floor, [&](Token token) { sum += std::exp(logits[token] - largest); });
  return largest + static_cast<float>(std::log(sum));
}

}  // namespace ganglion::llm
