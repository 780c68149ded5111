#include "llm/format/quantize.h"

#include <algorithm>
#include <cmath>

#include "llm/format/blocks.h"

namespace ganglion::llm {
namespace {

// Stores the block's scale and returns its codes, rounded against the scale as stored.
std::array<int8_t, kGroup> choose_codes(const float* values, int lowest, int highest,
                                        uint8_t* block) {
  // The largest weight takes the lowest code, which uses the range's extra negative step.
  const float extreme = *std::max_element(
      values, values + kGroup, [](float a, float b) { return std::abs(a) < std::abs(b); });
  const uint16_t half =
      float_to_half(lowest == -highest ? std::abs(extreme) / highest : extreme / lowest);
  store(block, half);
  const float scale = half_to_float(half);
  const float inverse = scale == 0 ? 0 : 1 / scale;
  std::array<int8_t, kGroup> codes{};
  for (size_t i = 0; i < kGroup; ++i) {
    const float exact = values[i] * inverse;
    codes[i] = std::clamp(static_cast<int>(exact + std::copysign(0.5F, exact)), lowest, highest);
  }
  return codes;
}

void write_block(TensorType type, const float* values, uint8_t* block) {
  if (type == TensorType::kQ8_0) return store(block + 2, choose_codes(values, -127, 127, block));
  const int centre = type == TensorType::kQ4_0 ? 8 : 16;
  const auto codes = choose_codes(values, -centre, centre - 1, block);
  uint8_t* nibbles = block + info(type).block_bytes - 16;
  for (size_t i = 0; i < 16; ++i) {
    nibbles[i] = ((codes[i] + centre) & 15) | ((codes[i + 16] + centre) & 15) << 4;
  }
  if (type == TensorType::kQ5_0) {
    uint32_t fifth_bits = 0;
    for (size_t i = 0; i < kGroup; ++i) fifth_bits |= uint32_t{codes[i] >= 0} << i;
    store(block + 2, fifth_bits);
  }
}

}  // namespace

Status quantize(TensorType type, std::span<const float> values, uint8_t* out) {
  if (info(type).block_values > kGroup) {
    return failure(Code::kUnsupported, "{} can be read but not written", info(type).name);
  }
  const bool wide = type == TensorType::kF32 || type == TensorType::kBF16;
  const float limit = wide ? bfloat_to_float(0x7f7f) : kMaxHalf;
  for (const float value : values) {
    if (!(std::abs(value) <= limit))
      return invalid("{} cannot hold the weight {}", info(type).name, value);
  }
  if (type == TensorType::kF32) {
    for (size_t i = 0; i < values.size(); ++i) store(out + 4 * i, values[i]);
  } else if (!is_quantized(type)) {
    for (size_t i = 0; i < values.size(); ++i) {
      store(out + 2 * i, wide ? float_to_bfloat(values[i]) : float_to_half(values[i]));
    }
  } else {
    const size_t block_bytes = info(type).block_bytes;
    for (size_t i = 0; i < values.size() / kGroup; ++i) {
      write_block(type, &values[i * kGroup], out + i * block_bytes);
    }
  }
  return {};
}

}  // namespace ganglion::llm
