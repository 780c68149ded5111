#pragma once

// Searches for the evenly spaced levels that round some values with the least weighted squared
// error.

#include <cstdint>
#include <span>

namespace ganglion::llm {

// Code c stands for scale * c + offset.
struct Grid {
  float scale = 0;
  float offset = 0;
};

struct GridProblem {
  std::span<const float> values;
  std::span<const float> weights;  // One for each value, none negative.
  float lowest;                    // The range of codes.
  float highest;
};

// With no offset, for codes on both sides of zero. The scale may be negative.
Grid fit_scale(const GridProblem& problem);
// For codes that start at zero. The scale is never negative and the offset never positive.
Grid fit_scale_and_offset(const GridProblem& problem);

constexpr size_t kMaxGrids = 12;
// The index of the best of at most kMaxGrids.
size_t best_grid(const GridProblem& problem, std::span<const Grid> grids);
// Writes the nearest code for each value.
void round_to_grid(const GridProblem& problem, Grid grid, int8_t* codes);

}  // namespace ganglion::llm
