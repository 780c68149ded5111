#include "llm/format/quantize.h"

#include <algorithm>
#include <cmath>

#include "llm/format/block_writer.h"

namespace ganglion::llm {
namespace {

// The codes are rounded against the scale as stored.
StoredGroup round_group(const float* values, int lowest, int highest) {
  // The largest weight takes the lowest code, which uses the range's extra negative step.
  const float extreme = *std::max_element(
      values, values + kGroup, [](float a, float b) { return std::abs(a) < std::abs(b); });
  StoredGroup group;
  group.scale = float_to_half(lowest == -highest ? std::abs(extreme) / highest : extreme / lowest);
  const float scale = half_to_float(group.scale);
  const float inverse = scale == 0 ? 0 : 1 / scale;
  for (size_t i = 0; i < kGroup; ++i) {
    const float exact = values[i] * inverse;
    group.codes[i] =
        std::clamp(static_cast<int>(exact + std::copysign(0.5F, exact)), lowest, highest);
  }
  return group;
}

}  // namespace

Status check_range(TensorType type, std::span<const float> values) {
  if (info(type).has_minimum && type != TensorType::kQ4_K) {
    return failure(Code::kUnsupported, "{} can be read but not made", info(type).name);
  }
  const bool wide = type == TensorType::kF32 || type == TensorType::kBF16;
  const float limit = wide ? bfloat_to_float(0x7f7f) : kMaxHalf;
  for (const float value : values) {
    if (!(std::abs(value) <= limit))
      return invalid("{} cannot hold the weight {}", info(type).name, value);
  }
  return {};
}

Status quantize(TensorType type, std::span<const float> values, uint8_t* out) {
  if (info(type).block_values > kGroup) {
    return failure(Code::kUnsupported, "{} cannot be made by rounding alone", info(type).name);
  }
  GANGLION_TRY(check_range(type, values));
  if (type == TensorType::kF32) {
    for (size_t i = 0; i < values.size(); ++i) store(out + 4 * i, values[i]);
  } else if (!is_quantized(type)) {
    const bool wide = type == TensorType::kBF16;
    for (size_t i = 0; i < values.size(); ++i) {
      store(out + 2 * i, wide ? float_to_bfloat(values[i]) : float_to_half(values[i]));
    }
  } else {
    const int lowest = type == TensorType::kQ8_0 ? -127 : type == TensorType::kQ5_0 ? -16 : -8;
    const int highest = type == TensorType::kQ8_0 ? 127 : -lowest - 1;
    const size_t block_bytes = info(type).block_bytes;
    for (size_t i = 0; i < values.size() / kGroup; ++i) {
      const StoredGroup group = round_group(&values[i * kGroup], lowest, highest);
      write_block(type, {&group, 1}, out + i * block_bytes);
    }
  }
  return {};
}

}  // namespace ganglion::llm
