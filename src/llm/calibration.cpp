#include "llm/calibration.h"

#include <algorithm>
#include <cmath>

namespace ganglion::llm {

std::vector<double> calibrated_probabilities(std::span<const float> logits, double temperature,
                                             std::span<const float> content_free) {
  std::vector<double> values(logits.begin(), logits.end());
  if (values.empty()) return values;
  for (size_t i = 0; i < std::min(values.size(), content_free.size()); ++i)
    values[i] -= content_free[i];
  const double largest = *std::max_element(values.begin(), values.end());
  double sum = 0;
  for (double& value : values) sum += value = std::exp((value - largest) / temperature);
  for (double& value : values) value /= sum;
  return values;
}

}  // namespace ganglion::llm
