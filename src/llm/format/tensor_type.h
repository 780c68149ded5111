#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "base/status.h"

namespace ganglion::llm {

// Numbered as in GGUF.
enum class TensorType : uint8_t {
  kF32 = 0,
  kF16 = 1,
  kQ4_0 = 2,
  kQ4_1 = 3,
  kQ5_0 = 6,
  kQ5_1 = 7,
  kQ8_0 = 8,
  kQ4_K = 12,
  kQ5_K = 13,
  kQ6_K = 14,
  kBF16 = 30,
};

struct TypeInfo {
  TensorType type;
  std::string_view name;
  size_t block_values;
  size_t block_bytes;
  int code_bits = 0;
  bool has_minimum = false;  // Codes count up from a stored value, not either way from zero.
};

constexpr std::array<TypeInfo, 11> kTensorTypes{{
    {TensorType::kF32, "F32", 1, 4},
    {TensorType::kF16, "F16", 1, 2},
    {TensorType::kBF16, "BF16", 1, 2},
    {TensorType::kQ8_0, "Q8_0", 32, 34, 8},
    {TensorType::kQ4_0, "Q4_0", 32, 18, 4},
    {TensorType::kQ4_1, "Q4_1", 32, 20, 4, true},
    {TensorType::kQ5_0, "Q5_0", 32, 22, 5},
    {TensorType::kQ5_1, "Q5_1", 32, 24, 5, true},
    {TensorType::kQ4_K, "Q4_K", 256, 144, 4, true},
    {TensorType::kQ5_K, "Q5_K", 256, 176, 5, true},
    {TensorType::kQ6_K, "Q6_K", 256, 210, 6},
}};

constexpr const TypeInfo& info(TensorType type) {
  size_t index = 0;
  while (kTensorTypes[index].type != type) ++index;
  return kTensorTypes[index];
}

constexpr bool is_quantized(TensorType type) { return info(type).block_values > 1; }

// What is taken from a stored code to centre it on zero.
constexpr int centre_of(TensorType type) { return 1 << (info(type).code_bits - 1); }

// `values` is a whole number of blocks.
constexpr size_t byte_size(TensorType type, size_t values) {
  return values / info(type).block_values * info(type).block_bytes;
}

// Refuses other GGUF types by name.
Result<TensorType> tensor_type_from_id(uint32_t id);

// Fills `out`, a whole number of blocks, from `bytes`.
void dequantize(TensorType type, const uint8_t* bytes, std::span<float> out);

}  // namespace ganglion::llm
