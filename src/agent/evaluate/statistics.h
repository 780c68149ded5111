#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace ganglion::agent {

// A figure with its 95% confidence interval.
struct Estimate {
  double value = 0;
  double low = 0;
  double high = 0;
};

struct Proportion {
  size_t count = 0;
  size_t total = 0;

  void add(bool counts) {
    count += counts ? 1 : 0;
    ++total;
  }
  // With Wilson's interval, which is [0, 1] when the total is 0.
  Estimate estimate() const;
};

// With the interval that the order statistics give. All zero for no values.
Estimate quantile(std::vector<double> values, double share);

struct Forecast {
  double confidence = 0;
  bool came_true = false;
};

// The expected calibration error over ten equal bins, with a seeded bootstrap interval.
Estimate calibration_error(std::span<const Forecast> forecasts);

}  // namespace ganglion::agent
