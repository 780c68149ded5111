#pragma once

#include <optional>
#include <span>

namespace ganglion::study {

// A mean with its 95% Student's t-interval.
struct Interval {
  size_t count = 0;
  double mean = 0;
  std::optional<double> low;  // Both are empty for a single value.
  std::optional<double> high;
};

// Empty for no values.
std::optional<Interval> mean_of(std::span<const double> values);
// For ratios, which must be positive: the interval is taken on their logarithms.
std::optional<Interval> geometric_mean_of(std::span<const double> ratios);

}  // namespace ganglion::study
