#pragma once

// A float tile times an Input.

#include "llm/format/blocks.h"
#include "llm/kernels/kernel_set.h"
#include "llm/kernels/simd/lanes.h"

namespace ganglion::llm::simd {

template <typename Isa, TensorType Type>
struct FloatProduct {
  using Floats = typename Isa::Floats;
  static constexpr size_t kWidth = kLanes<Isa>;
  static constexpr size_t kVectors = kTileRows / kWidth;
  // Where one vector holds a whole column, even and odd columns are summed apart, or a few tokens
  // would leave the multipliers waiting for their own results.
  static constexpr size_t kChains = kVectors == 1 ? 2 : 1;
  static constexpr size_t kColumnBytes = byte_size(Type, kTileRows);

  GANGLION_SIMD_INLINE static Floats read(const uint8_t* from) {
    if constexpr (Type == TensorType::kF16) return Isa::load_halves(from);
    if constexpr (Type == TensorType::kBF16) return Isa::load_bfloats(from);
    return load_vector<Floats>(from);
  }

  template <size_t Tokens>
  GANGLION_SIMD_INLINE static void add_column(const uint8_t* column, const float* in, size_t stride,
                                              Floats* sums) {
    Floats weights[kVectors];
    for (size_t i = 0; i < kVectors; ++i) weights[i] = read(column + i * kColumnBytes / kVectors);
#pragma GCC unroll 32
    for (size_t i = 0; i < Tokens * kVectors; ++i) {
      sums[i] = Isa::fma(weights[i % kVectors], Isa::splat(in[i / kVectors * stride]), sums[i]);
    }
  }

  // Takes `Tokens` tokens at a time from `first`, and hands what is left to the next smaller size.
  template <size_t Tokens>
  GANGLION_SIMD __attribute__((noinline)) static void multiply(const uint8_t* tile,
                                                               const Input& input,
                                                               const Output& output, size_t first) {
    const size_t in_stride = input.stride;
    const size_t out_stride = output.stride;
    const size_t columns = input.columns;
    for (; first + Tokens <= input.tokens; first += Tokens) {
      const float* in = input.values + first * in_stride;
      float* out = output.values + first * out_stride;
      Floats sums[Tokens * kVectors];
      Floats odd_sums[Tokens * kVectors];
#pragma GCC unroll 32
      for (size_t i = 0; i < Tokens * kVectors; ++i) {
        const float* before = out + i / kVectors * out_stride + i % kVectors * kWidth;
        sums[i] = output.accumulate ? load_vector<Floats>(before) : Floats{};
        odd_sums[i] = Floats{};
      }
      size_t index = 0;
      for (; index + kChains <= columns; index += kChains) {
        const uint8_t* column = tile + index * kColumnBytes;
        prefetch(column + kPrefetchBytes);
        add_column<Tokens>(column, in + index, in_stride, sums);
        if constexpr (kChains == 2) {
          add_column<Tokens>(column + kColumnBytes, in + index + 1, in_stride, odd_sums);
        }
      }
      if (kChains == 2 && index < columns) {
        add_column<Tokens>(tile + index * kColumnBytes, in + index, in_stride, sums);
      }
#pragma GCC unroll 32
      for (size_t i = 0; i < Tokens * kVectors; ++i) {
        store_vector(out + i / kVectors * out_stride + i % kVectors * kWidth,
                     kChains == 2 ? sums[i] + odd_sums[i] : sums[i]);
      }
    }
    if constexpr (Tokens > 1) {
      if (first < input.tokens) multiply<Tokens - 1>(tile, input, output, first);
    }
  }
};

template <typename Isa>
void multiply_float(TensorType type, const uint8_t* tile, const Input& input,
                    const Output& output) {
  visit_float(type, [&](auto tag) {
    FloatProduct<Isa, tag()>::template multiply<block_tokens(Isa::kFloatTokens)>(tile, input,
                                                                                 output, 0);
  });
}

}  // namespace ganglion::llm::simd
