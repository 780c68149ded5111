#include "study/interval.h"

#include <cmath>
#include <numbers>
#include <numeric>
#include <vector>

namespace ganglion::study {
namespace {

// P(|T| < sqrt(freedom) tan(angle)), by the finite series that whole degrees of freedom have.
// Boost.Math would take longer to compile than the rest of this room.
double t_coverage(size_t freedom, double angle) {
  const bool is_odd = freedom % 2 == 1;
  double sum = 0;
  double term = is_odd ? std::cos(angle) : 1;
  for (size_t power = freedom % 2; power + 2 <= freedom; power += 2) {
    sum += term;
    term *= std::pow(std::cos(angle), 2) * static_cast<double>(power + 1) /
            static_cast<double>(power + 2);
  }
  sum *= std::sin(angle);
  return is_odd ? (angle + sum) * 2 / std::numbers::pi : sum;
}

double t_for_95_percent(size_t freedom) {
  double low = 0;
  double high = std::numbers::pi / 2;
  for (int step = 0; step < 50; ++step) {
    const double middle = (low + high) / 2;
    (t_coverage(freedom, middle) < 0.95 ? low : high) = middle;
  }
  return std::sqrt(static_cast<double>(freedom)) * std::tan(low);
}

}  // namespace

std::optional<Interval> mean_of(std::span<const double> values) {
  if (values.empty()) return std::nullopt;
  const auto count = static_cast<double>(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  if (values.size() == 1) return Interval{1, mean};
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  const double reach =
      t_for_95_percent(values.size() - 1) * std::sqrt(squares / (count - 1) / count);
  return Interval{values.size(), mean, mean - reach, mean + reach};
}

std::optional<Interval> geometric_mean_of(std::span<const double> ratios) {
  std::vector<double> logarithms(ratios.begin(), ratios.end());
  for (double& each : logarithms) each = std::log(each);
  const std::optional<Interval> found = mean_of(logarithms);
  if (!found) return std::nullopt;
  if (!found->low) return Interval{1, ratios.front()};
  return Interval{found->count, std::exp(found->mean), std::exp(*found->low),
                  std::exp(*found->high)};
}

}  // namespace ganglion::study
