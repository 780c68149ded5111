#include "llm/format/quantize_fitted.h"

#include <algorithm>
#include <cmath>

#include "llm/format/block_writer.h"
#include "llm/format/grid_search.h"
#include "llm/format/quantize.h"

namespace ganglion::llm {
namespace {

constexpr size_t kMaxBlock = 256;
using Floats = std::span<const float>;
using Groups = std::array<StoredGroup, kMaxBlock / kGroup>;

// One block's values, and the weight of each one's error.
class Block {
 public:
  Block(Floats values, Floats importance) : values_(values) {
    float mean_square = 0;
    for (const float value : values) mean_square += value * value;
    mean_square /= static_cast<float>(values.size());
    const float most =
        importance.empty() ? 0 : *std::max_element(importance.begin(), importance.end());
    for (size_t i = 0; i < values.size(); ++i) {
      // An input that calibration never saw still counts a little, and large values count more.
      const float share = most > 0 ? importance[i] / most + 1e-4F : 1;
      weights_[i] = share * std::sqrt(mean_square + values[i] * values[i]);
    }
  }

  GridProblem part(size_t index, size_t size, float lowest, float highest) const {
    return {values_.subspan(index * size, size), Floats(weights_).subspan(index * size, size),
            lowest, highest};
  }

 private:
  Floats values_;
  std::array<float, kMaxBlock> weights_;
};

uint16_t finite_half(float value) { return float_to_half(std::clamp(value, -kMaxHalf, kMaxHalf)); }

// The multiple of `unit` nearest to `value`, and its two neighbours.
std::array<int8_t, 3> factors_near(float value, float unit, float lowest, float highest) {
  const float nearest = unit == 0 ? 0 : std::clamp(std::round(value / unit), lowest, highest);
  return {static_cast<int8_t>(nearest), static_cast<int8_t>(std::max(nearest - 1, lowest)),
          static_cast<int8_t>(std::min(nearest + 1, highest))};
}

void fit_one_scale(const Block& block, float centre, StoredGroup& group) {
  const GridProblem problem = block.part(0, kGroup, -centre, centre - 1);
  group.scale = finite_half(fit_scale(problem).scale);
  round_to_grid(problem, {half_to_float(group.scale)}, group.codes.data());
}

void fit_q4_k(const Block& block, Groups& groups) {
  std::array<Grid, kMaxBlock / kGroup> ideal;
  Grid largest;
  for (size_t part = 0; part < groups.size(); ++part) {
    ideal[part] = fit_scale_and_offset(block.part(part, kGroup, 0, 15));
    largest = {std::max(largest.scale, ideal[part].scale),
               std::min(largest.offset, ideal[part].offset)};
  }
  groups[0].scale = finite_half(largest.scale / 63);
  groups[0].min_scale = finite_half(-largest.offset / 63);
  const Grid unit{half_to_float(groups[0].scale), -half_to_float(groups[0].min_scale)};
  for (size_t part = 0; part < groups.size(); ++part) {
    const auto scales = factors_near(ideal[part].scale, unit.scale, 0, 63);
    const auto offsets = factors_near(ideal[part].offset, unit.offset, 0, 63);
    std::array<Grid, 9> grids;
    for (size_t i = 0; i < grids.size(); ++i)
      grids[i] = {unit.scale * scales[i / 3], unit.offset * offsets[i % 3]};
    const GridProblem problem = block.part(part, kGroup, 0, 15);
    const size_t best = best_grid(problem, grids);
    groups[part].factors = {scales[best / 3], offsets[best % 3]};
    round_to_grid(problem, grids[best], groups[part].codes.data());
    for (int8_t& code : groups[part].codes) code -= 8;
  }
}

void fit_q6_k(const Block& block, Groups& groups) {
  constexpr size_t kHalf = kGroup / 2;
  std::array<float, kMaxBlock / kHalf> ideal;
  float extreme = 0;
  for (size_t part = 0; part < ideal.size(); ++part) {
    ideal[part] = fit_scale(block.part(part, kHalf, -32, 31)).scale;
    if (std::abs(ideal[part]) > std::abs(extreme)) extreme = ideal[part];
  }
  groups[0].scale = finite_half(extreme / -128);
  const float unit = half_to_float(groups[0].scale);
  for (size_t part = 0; part < ideal.size(); ++part) {
    const auto factors = factors_near(ideal[part], unit, -128, 127);
    const std::array<Grid, 3> grids{
        {{unit * factors[0]}, {unit * factors[1]}, {unit * factors[2]}}};
    const GridProblem problem = block.part(part, kHalf, -32, 31);
    const size_t best = best_grid(problem, grids);
    groups[part / 2].factors[part % 2] = factors[best];
    round_to_grid(problem, grids[best], &groups[part / 2].codes[part % 2 * kHalf]);
  }
}

}  // namespace

Status quantize_fitted(TensorType type, Floats values, Floats importance, uint8_t* out) {
  const size_t size = info(type).block_values;
  const bool has_few_bits = type == TensorType::kQ4_0 || type == TensorType::kQ5_0;
  if (size < kMaxBlock && (importance.empty() || !has_few_bits)) return quantize(type, values, out);
  GANGLION_TRY(check_range(type, values));
  Groups groups;
  for (size_t start = 0; start < values.size(); start += size, out += info(type).block_bytes) {
    const Block block(values.subspan(start, size),
                      importance.empty() ? importance : importance.subspan(start, size));
    if (type == TensorType::kQ4_K) {
      fit_q4_k(block, groups);
    } else if (type == TensorType::kQ6_K) {
      fit_q6_k(block, groups);
    } else {
      fit_one_scale(block, type == TensorType::kQ4_0 ? 8 : 16, groups[0]);
    }
    write_block(type, std::span(groups).first(size / kGroup), out);
  }
  return {};
}

}  // namespace ganglion::llm
