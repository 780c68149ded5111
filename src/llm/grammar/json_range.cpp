#include "llm/grammar/json_range.h"

#include <algorithm>
#include <map>

namespace ganglion::llm {
namespace {

using Rule = Grammar::Rule;

// The numbers between two strings of digits of one length, whose last `decimals` follow the point.
class DigitRange {
 public:
  DigitRange(Grammar& grammar, std::string low, std::string high, size_t decimals)
      : grammar_(grammar),
        low_(std::move(low)),
        high_(std::move(high)),
        point_(low_.size() - decimals) {}

  // What may follow `at` digits, given whether those equal the start of each bound.
  Rule rest(size_t at, bool is_at_low, bool is_at_high) {
    const auto key = std::tuple(at, is_at_low, is_at_high);
    if (const auto known = rules_.find(key); known != rules_.end()) return known->second;
    std::vector<Grammar::Sequence> choices;
    if (at >= point_ && (!is_at_low || low_.find_first_not_of('0', at) == std::string::npos))
      choices.emplace_back();
    if (at < low_.size()) {
      const char first = is_at_low ? low_[at] : '0';
      const char last = is_at_high ? high_[at] : '9';
      const auto add = [&](char from, char to) {
        if (from > to) return;
        const Rule next = rest(at + 1, is_at_low && from == first, is_at_high && to == last);
        Grammar::Sequence& choice = choices.emplace_back(at == point_ ? 1 : 0, '.');
        choice.insert(choice.end(), {grammar_.byte_in(std::string{from, to}), next});
      };
      add(first, first);
      add(static_cast<char>(first + 1), static_cast<char>(last - 1));
      if (last > first) add(last, last);
    }
    return rules_[key] = grammar_.choice(std::move(choices));
  }

 private:
  Grammar& grammar_;
  std::string low_;
  std::string high_;
  size_t point_;
  std::map<std::tuple<size_t, bool, bool>, Rule> rules_;
};

// The bounds are in units of the last decimal, and not negative.
Rule magnitude_in(Grammar& grammar, int64_t low, int64_t high, size_t decimals) {
  std::vector<Grammar::Sequence> choices;
  while (low <= high) {
    const std::string from = fmt::format("{:0{}}", low, decimals + 1);
    const int64_t to = std::min<int64_t>(high, std::stoll(std::string(from.size(), '9')));
    DigitRange range(grammar, from, fmt::format("{:0{}}", to, from.size()), decimals);
    choices.push_back({range.rest(0, true, true)});
    low = to + 1;
  }
  return grammar.choice(std::move(choices));
}

// The fewest units that satisfy a lower bound, within one past `most` either way.
int64_t units_from(double bound, bool is_excluded, double scale, int64_t most) {
  if (std::abs(bound * scale) >= static_cast<double>(most)) return bound < 0 ? -most : most + 1;
  const double nearest = std::round(bound * scale);
  const bool satisfies = is_excluded ? nearest / scale > bound : nearest / scale >= bound;
  return static_cast<int64_t>(nearest) + (satisfies ? 0 : 1);
}

}  // namespace

Rule number_in(Grammar& grammar, const NumberRange& range, bool is_whole) {
  const size_t decimals = is_whole ? 0 : 6;
  const double scale = is_whole ? 1 : 1e6;
  const int64_t most = is_whole ? 999'999'999'999'999 : 999'999'999'999'999'999;
  const int64_t low = units_from(range.low, range.excludes_low, scale, most);
  const int64_t high = -units_from(-range.high, range.excludes_high, scale, most);
  return grammar.choice(
      {{magnitude_in(grammar, std::max<int64_t>(low, 0), high, decimals)},
       {'-', magnitude_in(grammar, std::max<int64_t>(-high, 1), -low, decimals)}});
}

}  // namespace ganglion::llm
