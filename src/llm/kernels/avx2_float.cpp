#if defined(__x86_64__)

#include <immintrin.h>

#include "llm/format/blocks.h"
#include "llm/kernels/avx2.h"

namespace ganglion::llm::avx2 {
namespace {

template <TensorType Type>
GANGLION_AVX2_INLINE __m256 load_floats(const uint8_t* tile, size_t index) {
  if constexpr (Type == TensorType::kF32)
    return _mm256_loadu_ps(reinterpret_cast<const float*>(tile) + index);
  const __m128i bits = _mm_loadu_si128(reinterpret_cast<const __m128i*>(tile + 2 * index));
  if constexpr (Type == TensorType::kF16) return _mm256_cvtph_ps(bits);
  return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_cvtepu16_epi32(bits), 16));
}

// Takes `Tokens` tokens at a time from `first`, and hands what is left to the next smaller size.
template <TensorType Type, size_t Tokens>
GANGLION_AVX2 void multiply(const uint8_t* tile, const Input& input, const Output& output,
                            size_t first) {
  constexpr size_t kColumnBytes = byte_size(Type, kTileRows);
  const size_t in_stride = input.stride;
  const size_t out_stride = output.stride;
  const size_t columns = input.columns;
  for (; first + Tokens <= input.tokens; first += Tokens) {
    const float* in = input.values + first * in_stride;
    float* out = output.values + first * out_stride;
    __m256 sums[2 * Tokens];
#pragma GCC unroll 12
    for (size_t i = 0; i < 2 * Tokens; ++i) {
      sums[i] = output.accumulate ? _mm256_loadu_ps(out + i / 2 * out_stride + i % 2 * 8)
                                  : _mm256_setzero_ps();
    }
    for (size_t column = 0; column < columns; ++column) {
      __builtin_prefetch(tile + column * kColumnBytes + 2048);
      const __m256 low = load_floats<Type>(tile, column * kTileRows);
      const __m256 high = load_floats<Type>(tile, column * kTileRows + 8);
#pragma GCC unroll 6
      for (size_t token = 0; token < Tokens; ++token) {
        const __m256 value = _mm256_set1_ps(in[token * in_stride + column]);
        sums[2 * token] = _mm256_fmadd_ps(low, value, sums[2 * token]);
        sums[2 * token + 1] = _mm256_fmadd_ps(high, value, sums[2 * token + 1]);
      }
    }
#pragma GCC unroll 12
    for (size_t i = 0; i < 2 * Tokens; ++i)
      _mm256_storeu_ps(out + i / 2 * out_stride + i % 2 * 8, sums[i]);
  }
  if constexpr (Tokens > 1) {
    if (first < input.tokens) multiply<Type, Tokens - 1>(tile, input, output, first);
  }
}

}  // namespace

void multiply_float(TensorType type, const uint8_t* tile, const Input& input,
                    const Output& output) {
  visit_float(type, [&](auto tag) { multiply<tag(), kRegisterTokens>(tile, input, output, 0); });
}

}  // namespace ganglion::llm::avx2

#endif
