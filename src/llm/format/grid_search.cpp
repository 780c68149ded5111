#include "llm/format/grid_search.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace ganglion::llm {
namespace {

// Inner loops run over the trials, whose sums are independent and so can be vectorised.
constexpr size_t kTrials = 32;
using PerTrial = std::array<float, kTrials>;

// Far below the smallest F16 scale, and far above where a reciprocal overflows.
constexpr float kNegligible = 1e-12F;

// How many codes a trial spreads the values over. More than there are clips the extremes.
float reach(float codes, size_t trial) { return codes - 2 + 0.1F * static_cast<float>(trial); }

float nearest(float exact, float lowest, float highest) {
  constexpr float kRounder = 0x1.8p23F;  // Floats of this size have no fraction.
  const float rounded = exact + kRounder - kRounder;
  const float raised = rounded > lowest ? rounded : lowest;
  return raised < highest ? raised : highest;
}

float reciprocal(float scale) { return scale == 0 ? 0 : 1 / scale; }

// Weighted sums over the codes that each trial gives.
struct Sums {
  PerTrial code{};
  PerTrial code_squared{};
  PerTrial code_by_value{};
};

Sums try_rounding(const GridProblem& problem, float origin, const PerTrial& inverses) {
  Sums sums;
  const float lowest = problem.lowest;
  const float highest = problem.highest;
  for (size_t i = 0; i < problem.values.size(); ++i) {
    const float value = problem.values[i];
    const float weight = problem.weights[i];
    for (size_t trial = 0; trial < kTrials; ++trial) {
      const float code = nearest((value - origin) * inverses[trial], lowest, highest);
      sums.code[trial] += weight * code;
      sums.code_squared[trial] += weight * code * code;
      sums.code_by_value[trial] += weight * code * value;
    }
  }
  return sums;
}

}  // namespace

Grid fit_scale(const GridProblem& problem) {
  const float extreme =
      *std::max_element(problem.values.begin(), problem.values.end(),
                        [](float a, float b) { return std::abs(a) < std::abs(b); });
  if (std::abs(extreme) < kNegligible) return {};
  // The extreme goes to the negative side, which has one more code.
  PerTrial inverses;
  for (size_t trial = 0; trial < kTrials; ++trial)
    inverses[trial] = -reach(-problem.lowest, trial) / extreme;
  const Sums sums = try_rounding(problem, 0, inverses);
  Grid best{extreme / problem.lowest};
  double best_gain = 0;
  for (size_t trial = 0; trial < kTrials; ++trial) {
    if (sums.code_squared[trial] <= 0) continue;
    const float scale = sums.code_by_value[trial] / sums.code_squared[trial];
    const double gain = double{scale} * sums.code_by_value[trial];
    if (gain <= best_gain) continue;
    best_gain = gain;
    best.scale = scale;
  }
  return best;
}

Grid fit_scale_and_offset(const GridProblem& problem) {
  const auto [least, most] = std::minmax_element(problem.values.begin(), problem.values.end());
  const float origin = std::min(*least, 0.0F);
  const float range = *most - origin;
  if (range < kNegligible) return {0, origin};
  PerTrial inverses;
  for (size_t trial = 0; trial < kTrials; ++trial)
    inverses[trial] = reach(problem.highest, trial) / range;
  const Sums sums = try_rounding(problem, origin, inverses);
  double weight = 0;
  double value = 0;
  for (size_t i = 0; i < problem.values.size(); ++i) {
    weight += problem.weights[i];
    value += double{problem.weights[i]} * problem.values[i];
  }
  Grid best{range / problem.highest, origin};
  double best_gain = 0;
  for (size_t trial = 0; trial < kTrials; ++trial) {
    const double code = sums.code[trial];
    const double squared = sums.code_squared[trial];
    const double product = sums.code_by_value[trial];
    const double determinant = weight * squared - code * code;
    // Nearly equal codes leave the line's slope to rounding errors.
    if (determinant <= 1e-4 * weight * squared) continue;
    const double offset = std::min((squared * value - code * product) / determinant, 0.0);
    const double scale = (product - offset * code) / squared;
    const double gain = scale * product + offset * value;
    // A line through a few weighty values must not lose sight of the rest.
    const double miss =
        std::max(std::abs(offset - origin), std::abs(offset + scale * problem.highest - *most));
    if (miss > range / 6 || gain <= best_gain) continue;
    best_gain = gain;
    best = {static_cast<float>(scale), static_cast<float>(offset)};
  }
  return best;
}

size_t best_grid(const GridProblem& problem, std::span<const Grid> grids) {
  std::array<float, kMaxGrids> scales{};
  std::array<float, kMaxGrids> inverses{};
  std::array<float, kMaxGrids> offsets{};
  std::array<float, kMaxGrids> errors{};
  for (size_t index = 0; index < grids.size(); ++index) {
    scales[index] = grids[index].scale;
    inverses[index] = reciprocal(grids[index].scale);
    offsets[index] = grids[index].offset;
  }
  for (size_t i = 0; i < problem.values.size(); ++i) {
#pragma GCC unroll 1  // Unrolled first, it is not vectorised.
    for (size_t index = 0; index < kMaxGrids; ++index) {
      const float shifted = problem.values[i] - offsets[index];
      const float code = nearest(shifted * inverses[index], problem.lowest, problem.highest);
      const float error = shifted - scales[index] * code;
      errors[index] += problem.weights[i] * error * error;
    }
  }
  return std::min_element(errors.begin(), errors.begin() + grids.size()) - errors.begin();
}

void round_to_grid(const GridProblem& problem, Grid grid, int8_t* codes) {
  const float inverse = reciprocal(grid.scale);
  const auto [values, weights, lowest, highest] = problem;
  for (size_t i = 0; i < values.size(); ++i)
    codes[i] = static_cast<int8_t>(nearest((values[i] - grid.offset) * inverse, lowest, highest));
}

}  // namespace ganglion::llm
