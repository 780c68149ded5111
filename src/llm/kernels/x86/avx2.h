#pragma once

#include <immintrin.h>

#include "llm/format/layout.h"
#include "llm/kernels/kernel_set.h"

#define GANGLION_SIMD __attribute__((target("avx2,fma,f16c")))
#define GANGLION_SIMD_NAME for_avx2

#include "llm/kernels/x86/x86.h"

namespace ganglion::llm {

struct Avx2 : X86 {
  using Floats = float __attribute__((vector_size(32)));
  using Ints = int32_t __attribute__((vector_size(32)));
  using Bytes = uint32_t __attribute__((vector_size(32), may_alias));
  // A tile is two vectors of 8 rows. With 6 tokens its sums take 12 of the 16 registers.
  static constexpr size_t kFloatTokens = 6;

  GANGLION_SIMD_INLINE static Floats splat(float x) { return _mm256_set1_ps(x); }
  GANGLION_SIMD_INLINE static Floats fma(Floats a, Floats b, Floats c) {
    return _mm256_fmadd_ps(a, b, c);
  }
  GANGLION_SIMD_INLINE static Floats addend(const Floats& stored) { return stored; }
  GANGLION_SIMD_INLINE static Floats min(Floats a, Floats b) { return _mm256_min_ps(a, b); }
  GANGLION_SIMD_INLINE static Floats max(Floats a, Floats b) { return _mm256_max_ps(a, b); }
  GANGLION_SIMD_INLINE static float sum_of(Floats lanes) {
    __m128 sum = _mm256_castps256_ps128(lanes) + _mm256_extractf128_ps(lanes, 1);
    sum += _mm_movehl_ps(sum, sum);
    return sum[0] + sum[1];
  }
  GANGLION_SIMD_INLINE static float max_of(Floats lanes) {
    __m128 most = _mm_max_ps(_mm256_castps256_ps128(lanes), _mm256_extractf128_ps(lanes, 1));
    most = _mm_max_ps(most, _mm_movehl_ps(most, most));
    return most[0] > most[1] ? most[0] : most[1];
  }
  GANGLION_SIMD_INLINE static int32_t max_of(Ints x) {
    const auto lanes = reinterpret_cast<__m256i>(x);
    __m128i most = _mm_max_epi32(_mm256_castsi256_si128(lanes), _mm256_extracti128_si256(lanes, 1));
    most = _mm_max_epi32(most, _mm_shuffle_epi32(most, 0x4e));
    return _mm_cvtsi128_si32(_mm_max_epi32(most, _mm_shuffle_epi32(most, 0xb1)));
  }
  GANGLION_SIMD_INLINE static __m128i to_bytes(const Ints* sixteen) {
    const __m256i words =
        _mm256_permute4x64_epi64(_mm256_packs_epi32(reinterpret_cast<__m256i>(sixteen[0]),
                                                    reinterpret_cast<__m256i>(sixteen[1])),
                                 0xd8);
    return _mm_packs_epi16(_mm256_castsi256_si128(words), _mm256_extracti128_si256(words, 1));
  }
  GANGLION_SIMD_INLINE static Ints round(Floats x) {
    return reinterpret_cast<Ints>(_mm256_cvtps_epi32(x));
  }
  GANGLION_SIMD_INLINE static __m128i to_halves(Floats x) {
    return _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT);
  }
  GANGLION_SIMD_INLINE static Floats load_halves(const uint8_t* from) {
    return _mm256_cvtph_ps(simd::load_vector<__m128i>(from));
  }
  GANGLION_SIMD_INLINE static Floats load_bfloats(const uint8_t* from) {
    return _mm256_castsi256_ps(
        _mm256_slli_epi32(_mm256_cvtepu16_epi32(simd::load_vector<__m128i>(from)), 16));
  }
  GANGLION_SIMD_INLINE static Floats load_factors(const uint8_t* from) {
    return _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_cvtsi64_si128(load<int64_t>(from))));
  }
};

// Q8_0's products overflow AVX2's byte instruction, so its activations are 16-bit words.
namespace avx2 {

void quantize_to_words(const Input& input, size_t token);
void multiply_words(const uint8_t* tile, const Input& input, const Output& output);

}  // namespace avx2
}  // namespace ganglion::llm
