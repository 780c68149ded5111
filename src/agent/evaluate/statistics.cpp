#include "agent/evaluate/statistics.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/random.h"

namespace ganglion::agent {
namespace {

constexpr double kZ = 1.959964;

double binned_error(std::span<const Forecast> forecasts) {
  std::array<double, 10> excess{};
  for (const Forecast& f : forecasts) {
    excess.at(std::min<size_t>(static_cast<size_t>(f.confidence * 10), 9)) +=
        f.confidence - (f.came_true ? 1 : 0);
  }
  double error = 0;
  for (const double bin : excess) error += std::abs(bin);
  return error / static_cast<double>(forecasts.size());
}

}  // namespace

Estimate Proportion::estimate() const {
  if (total == 0) return {0, 0, 1};
  const auto n = static_cast<double>(total);
  const double p = static_cast<double>(count) / n;
  const double centre = p + kZ * kZ / (2 * n);
  const double reach = kZ * std::sqrt(p * (1 - p) / n + kZ * kZ / (4 * n * n));
  const double scale = 1 + kZ * kZ / n;
  return {p, count == 0 ? 0 : (centre - reach) / scale,
          count == total ? 1 : (centre + reach) / scale};
}

Estimate quantile(std::vector<double> values, double share) {
  if (values.empty()) return {};
  std::sort(values.begin(), values.end());
  const auto n = static_cast<double>(values.size());
  const auto at = [&](double rank) {
    return values[static_cast<size_t>(std::clamp(rank, 0.0, n - 1))];
  };
  const double reach = kZ * std::sqrt(n * share * (1 - share));
  return {at(n * share), at(n * share - reach), at(n * share + reach)};
}

Estimate calibration_error(std::span<const Forecast> forecasts) {
  if (forecasts.empty()) return {};
  Random random(1);
  std::vector<double> errors(1000);
  std::vector<Forecast> drawn(forecasts.size());
  for (double& error : errors) {
    for (Forecast& forecast : drawn) forecast = forecasts[random.below(forecasts.size())];
    error = binned_error(drawn);
  }
  return {binned_error(forecasts), quantile(errors, 0.025).value, quantile(errors, 0.975).value};
}

}  // namespace ganglion::agent
