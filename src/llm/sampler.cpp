#include "llm/sampler.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "llm/logits.h"

namespace ganglion::llm {

Status SamplerOptions::check() const {
  constexpr double kLimit = 1e6;
  if (!(repeat_penalty >= 1 / kLimit)) return invalid("the repeat penalty must be above 0");
  const auto is_sane = [](double value) { return std::abs(value) <= kLimit; };
  const std::array values{temperature,      top_p, min_p, repeat_penalty, presence_penalty,
                          frequency_penalty};
  if (std::all_of(values.begin(), values.end(), is_sane) &&
      std::all_of(biases.begin(), biases.end(), [&](auto bias) { return is_sane(bias.second); }))
    return {};
  return invalid("a sampling option is beyond {}", kLimit);
}

std::span<const float> Sampler::adjusted(std::span<const float> logits,
                                         std::span<const Token> history,
                                         std::span<const Token> candidates) {
  const bool has_penalty = options_.repeat_penalty != 1 || options_.presence_penalty != 0 ||
                           options_.frequency_penalty != 0;
  if (!has_penalty && options_.biases.empty()) return logits;
  adjusted_.assign(logits.begin(), logits.end());
  const auto logit_of = [&](Token token) -> float* {
    if (candidates.empty())
      return static_cast<size_t>(token) < logits.size() ? &adjusted_[token] : nullptr;
    const auto found = std::lower_bound(candidates.begin(), candidates.end(), token);
    if (found == candidates.end() || *found != token) return nullptr;
    return &adjusted_[found - candidates.begin()];
  };
  for (const auto& [token, bias] : options_.biases) {
    if (float* logit = logit_of(token)) *logit += bias;
  }
  history = history.last(has_penalty ? std::min(options_.penalty_window, history.size()) : 0);
  recent_.assign(history.begin(), history.end());
  std::sort(recent_.begin(), recent_.end());
  for (auto run = recent_.begin(); run != recent_.end();) {
    const auto end = std::upper_bound(run, recent_.end(), *run);
    if (float* logit = logit_of(*run)) {
      const double scaled =
          *logit > 0 ? *logit / options_.repeat_penalty : *logit * options_.repeat_penalty;
      *logit = static_cast<float>(scaled - options_.presence_penalty -
                                  options_.frequency_penalty * static_cast<double>(end - run));
    }
    run = end;
  }
  return adjusted_;
}

Token Sampler::draw(std::span<const float> logits) {
  if (options_.temperature <= 0) return likeliest(logits);
  find_likeliest(logits,
                 options_.top_k == 0 ? logits.size() : std::min(options_.top_k, logits.size()),
                 ranked_);
  if (ranked_.empty()) return 0;  // Penalties took every logit past the range of a float.
  cumulative_.clear();
  size_t likely = 0;
  double sum = 0;
  for (const Token token : ranked_) {
    const double weight = std::exp((logits[token] - logits[ranked_[0]]) / options_.temperature);
    likely += weight >= options_.min_p ? 1 : 0;
    cumulative_.push_back(sum += weight);
  }
  const auto last =
      std::lower_bound(cumulative_.begin(), cumulative_.begin() + (std::max<size_t>(likely, 1) - 1),
                       options_.top_p * sum);
  return ranked_[std::upper_bound(cumulative_.begin(), last, random_.unit() * *last) -
                 cumulative_.begin()];
}

Token Sampler::pick(std::span<const float> logits, std::span<const Token> history,
                    std::span<const Token> candidates) {
  const Token index = draw(adjusted(logits, history, candidates));
  return candidates.empty() ? index : candidates[index];
}

}  // namespace ganglion::llm
