#pragma once

// How GGUF lays out quantized blocks. Every type is read as groups of 32 weights.

#include <array>
#include <type_traits>

#include "llm/format/half.h"
#include "llm/format/layout.h"
#include "llm/format/tensor_type.h"

namespace ganglion::llm {

constexpr size_t kGroup = 32;

// A group as stored, with its codes centred on zero.
struct StoredGroup {
  std::array<int8_t, kGroup> codes;
  uint16_t scale = 0;      // F16, shared by the block.
  uint16_t min_scale = 0;  // F16, subtracted from every weight of a type with a minimum.
  // Q4_K and Q5_K: multiples of `scale` and `min_scale`. Q6_K: multiples of `scale` for each half.
  std::array<int8_t, 2> factors{1, 1};
};

// A group ready for integer arithmetic: weight i is scale * values[i] + offset.
struct IntegerGroup {
  std::array<int16_t, kGroup> values;
  float scale = 0;
  float offset = 0;
};

template <TensorType Type>
inline StoredGroup read_group(const uint8_t* row, size_t index) {
  constexpr size_t kGroups = info(Type).block_values / kGroup;
  constexpr size_t kBytes = info(Type).block_bytes;
  constexpr int kCentre = centre_of(Type);
  const uint8_t* block = row + index / kGroups * kBytes;
  const size_t part = index % kGroups;
  StoredGroup group;
  group.scale = load<uint16_t>(Type == TensorType::kQ6_K ? block + 208 : block);
  if constexpr (Type == TensorType::kQ8_0) {
    std::memcpy(group.codes.data(), block + 2, kGroup);
  } else if constexpr (kGroups == 1) {
    if constexpr (info(Type).has_minimum) group.min_scale = load<uint16_t>(block + 2) ^ 0x8000;
    const auto nibbles = load<std::array<uint8_t, 16>>(block + kBytes - 16);
    for (size_t i = 0; i < 16; ++i) group.codes[i] = (nibbles[i] & 15) - kCentre;
    for (size_t i = 0; i < 16; ++i) group.codes[i + 16] = (nibbles[i] >> 4) - kCentre;
    if constexpr (info(Type).code_bits == 5) {
      std::array<uint64_t, 4> spread{};  // Byte i is not zero if weight i has its fifth bit.
      for (size_t i = 0; i < 4; ++i)
        spread[i] = (block[kBytes - 20 + i] * 0x0101010101010101U) & 0x8040201008040201U;
      const auto fifth = std::bit_cast<std::array<uint8_t, kGroup>>(spread);
      for (size_t i = 0; i < kGroup; ++i) group.codes[i] += fifth[i] != 0 ? 16 : 0;
    }
  } else if constexpr (info(Type).has_minimum) {
    group.min_scale = load<uint16_t>(block + 2);
    const uint8_t* packed = block + 4 + part % 4;  // Sixteen 6-bit factors in 12 bytes.
    for (size_t i = 0; i < 2; ++i) {
      group.factors[i] =
          part < 4 ? packed[4 * i] & 63 : ((packed[8] >> (4 * i)) & 15) | (packed[4 * i] >> 6 << 4);
    }
    const uint8_t* nibbles = block + kBytes - 128 + part / 2 * kGroup;
    for (size_t i = 0; i < kGroup; ++i) {
      const int fifth = Type == TensorType::kQ5_K ? (block[16 + i] >> part & 1) << 4 : 0;
      group.codes[i] = (((nibbles[i] >> (part % 2 * 4)) & 15) | fifth) - kCentre;
    }
  } else {
    static_assert(Type == TensorType::kQ6_K);
    std::memcpy(group.factors.data(), block + 192 + 2 * part, 2);
    const uint8_t* low = block + part / 4 * 64 + part % 2 * kGroup;
    const uint8_t* high = block + 128 + part / 4 * kGroup;
    for (size_t i = 0; i < kGroup; ++i) {
      group.codes[i] =
          (((low[i] >> (part % 4 / 2 * 4)) & 15) | ((high[i] >> (part % 4 * 2)) & 3) << 4) -
          kCentre;
    }
  }
  return group;
}

template <TensorType Type>
inline IntegerGroup read_integers(const uint8_t* row, size_t index) {
  const StoredGroup stored = read_group<Type>(row, index);
  IntegerGroup group;
  group.scale = half_to_float(stored.scale);
  for (size_t i = 0; i < kGroup; ++i) {
    group.values[i] = stored.codes[i] * (Type == TensorType::kQ6_K ? stored.factors[i / 16] : 1);
  }
  if constexpr (info(Type).has_minimum) {
    group.scale *= stored.factors[0];
    group.offset =
        centre_of(Type) * group.scale - half_to_float(stored.min_scale) * stored.factors[1];
  }
  return group;
}

template <TensorType Type>
using TypeTag = std::integral_constant<TensorType, Type>;

// Calls visit(TypeTag<type>()) for a quantized type.
template <typename Visit>
auto visit_quantized(TensorType type, const Visit& visit) {
  switch (type) {
    case TensorType::kQ4_0:
      return visit(TypeTag<TensorType::kQ4_0>());
    case TensorType::kQ5_0:
      return visit(TypeTag<TensorType::kQ5_0>());
    case TensorType::kQ4_K:
      return visit(TypeTag<TensorType::kQ4_K>());
    case TensorType::kQ4_1:
      return visit(TypeTag<TensorType::kQ4_1>());
    case TensorType::kQ5_1:
      return visit(TypeTag<TensorType::kQ5_1>());
    case TensorType::kQ5_K:
      return visit(TypeTag<TensorType::kQ5_K>());
    case TensorType::kQ6_K:
      return visit(TypeTag<TensorType::kQ6_K>());
    default:
      return visit(TypeTag<TensorType::kQ8_0>());
  }
}

// Calls visit(TypeTag<type>()) for a float type.
template <typename Visit>
void visit_float(TensorType type, const Visit& visit) {
  if (type == TensorType::kF16) return visit(TypeTag<TensorType::kF16>());
  if (type == TensorType::kBF16) return visit(TypeTag<TensorType::kBF16>());
  visit(TypeTag<TensorType::kF32>());
}

template <TensorType Type>
inline float read_float(const uint8_t* values, size_t index) {
  if constexpr (Type == TensorType::kF32) return load<float>(values + 4 * index);
  const auto bits = load<uint16_t>(values + 2 * index);
  return Type == TensorType::kF16 ? half_to_float(bits) : bfloat_to_float(bits);
}

}  // namespace ganglion::llm
