// The element-wise AVX2 kernels, and the set that they complete.

#include "llm/kernels/avx2.h"

#if defined(__x86_64__)

#include <cpuid.h>
#include <immintrin.h>

#include <algorithm>
#include <cmath>

#include "llm/format/blocks.h"

namespace ganglion::llm::avx2 {
namespace {

GANGLION_AVX2_INLINE float sum_of(__m256 lanes) {
  __m128 sum = _mm256_castps256_ps128(lanes) + _mm256_extractf128_ps(lanes, 1);
  sum += _mm_movehl_ps(sum, sum);
  return sum[0] + sum[1];
}

GANGLION_AVX2_INLINE float max_of(__m256 lanes) {
  __m128 most = _mm_max_ps(_mm256_castps256_ps128(lanes), _mm256_extractf128_ps(lanes, 1));
  most = _mm_max_ps(most, _mm_movehl_ps(most, most));
  return most[0] > most[1] ? most[0] : most[1];
}

// A NaN stays one.
GANGLION_AVX2_INLINE __m256 clamp(__m256 x, float limit) {
  return _mm256_min_ps(_mm256_set1_ps(limit), _mm256_max_ps(_mm256_set1_ps(-limit), x));
}

// 2^n * e^r, with r small enough for seven terms of the series. The clamp keeps results, and
// products of them, away from subnormal numbers, which are slow.
GANGLION_AVX2_INLINE __m256 exponential(__m256 x) {
  x = clamp(x, 60);
  const __m256i n = _mm256_cvtps_epi32(x * _mm256_set1_ps(1.44269504F));
  const __m256 r = _mm256_fmadd_ps(_mm256_cvtepi32_ps(n), _mm256_set1_ps(-0.693147181F), x);
  __m256 series = _mm256_set1_ps(1.0F / 720);
  for (const float term : {1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1.0F, 1.0F}) {
    series = _mm256_fmadd_ps(series, r, _mm256_set1_ps(term));
  }
  return series *
         _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_add_epi32(n, _mm256_set1_epi32(127)), 23));
}

GANGLION_AVX2 void rms_norm(const float* in, const float* weights, float epsilon, size_t count,
                            float* out) {
  __m256 squares[2] = {};
  for (size_t i = 0; i < count; i += 16) {
    for (size_t half = 0; half < 2; ++half) {
      const __m256 x = _mm256_loadu_ps(in + i + 8 * half);
      squares[half] = _mm256_fmadd_ps(x, x, squares[half]);
    }
  }
  const float scale =
      1 / std::sqrt(sum_of(squares[0] + squares[1]) / static_cast<float>(count) + epsilon);
  for (size_t i = 0; i < count; i += 8) {
    _mm256_storeu_ps(out + i, _mm256_loadu_ps(in + i) * scale * _mm256_loadu_ps(weights + i));
  }
}

GANGLION_AVX2 void swiglu(float* gate, const float* up, size_t count) {
  for (size_t i = 0; i < count; i += 8) {
    const __m256 x = _mm256_loadu_ps(gate + i);
    _mm256_storeu_ps(gate + i, x / (exponential(-x) + 1.0F) * _mm256_loadu_ps(up + i));
  }
}

GANGLION_AVX2 void to_half(const float* in, size_t count, uint16_t* out) {
  for (size_t i = 0; i < count; i += 8) {
    const __m256 x = clamp(_mm256_loadu_ps(in + i), kMaxHalf);
    _mm_storeu_si128(reinterpret_cast<__m128i*>(out + i),
                     _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
  }
}

GANGLION_AVX2 void softmax(float* values, size_t count, float scale) {
  const size_t padded = round_up(count, kTileRows);
  std::fill(values + count, values + padded, -INFINITY);
  __m256 most = _mm256_set1_ps(-INFINITY);
  for (size_t i = 0; i < padded; i += 8) most = _mm256_max_ps(most, _mm256_loadu_ps(values + i));
  const float largest = max_of(most);
  __m256 sum = _mm256_setzero_ps();
  for (size_t i = 0; i < padded; i += 8) {
    const __m256 weight = exponential((_mm256_loadu_ps(values + i) - largest) * scale);
    _mm256_storeu_ps(values + i, weight);
    sum += weight;
  }
  const float inverse = 1 / sum_of(sum);
  for (size_t i = 0; i < padded; i += 8)
    _mm256_storeu_ps(values + i, _mm256_loadu_ps(values + i) * inverse);
  std::fill(values + count, values + padded, 0.0F);
}

}  // namespace

// Codes and sums are stored group by group, so a group's tokens are read as one stream.
GANGLION_AVX2 void quantize(const Input& input, size_t token) {
  const float* values = input.values + token * input.stride;
  // Compared as integers, a NaN is the largest magnitude, so it reaches the output.
  __m256i most = _mm256_setzero_si256();
  for (size_t i = 0; i < input.columns; i += 8) {
    const __m256i bits = _mm256_castps_si256(_mm256_loadu_ps(values + i));
    most = _mm256_max_epi32(most, bits & _mm256_set1_epi32(INT32_MAX));
  }
  std::array<int32_t, 8> lanes{};
  std::memcpy(lanes.data(), &most, sizeof most);
  const auto largest = std::bit_cast<float>(*std::max_element(lanes.begin(), lanes.end()));
  input.scales[token] = largest / kMaxActivation;
  const float inverse = kMaxActivation / std::max(largest, 1e-30F);
  for (size_t group = 0; group < input.columns / kGroup; ++group) {
    const size_t slot = group * input.tokens + token;
    __m256i sum = _mm256_setzero_si256();
    for (size_t i = 0; i < kGroup; i += 16) {
      const __m256i low =
          _mm256_cvtps_epi32(_mm256_loadu_ps(values + group * kGroup + i) * inverse);
      const __m256i high =
          _mm256_cvtps_epi32(_mm256_loadu_ps(values + group * kGroup + i + 8) * inverse);
      sum = _mm256_add_epi32(sum, _mm256_add_epi32(low, high));
      // The first two shuffles give the order of steps; the last undoes the pack's interleaving.
      const __m256i codes =
          _mm256_packs_epi32(_mm256_shuffle_epi32(low, 0xd8), _mm256_shuffle_epi32(high, 0xd8));
      _mm256_store_si256(reinterpret_cast<__m256i*>(input.codes + slot * kGroup + i),
                         _mm256_permute4x64_epi64(codes, 0xd8));
    }
    input.group_sums[slot] = sum_of(_mm256_cvtepi32_ps(sum));
  }
}

bool supported() {
  unsigned eax = 0;
  unsigned ebx = 0;
  unsigned ecx = 0;
  unsigned edx = 0;
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
         __get_cpuid(1, &eax, &ebx, &ecx, &edx) != 0 && (ecx & bit_F16C) != 0;
}

const KernelSet& kernels() {
  static constexpr KernelSet kSet{"avx2",
                                  quantized_tile_bytes,
                                  pack_quantized,
                                  quantize,
                                  multiply_quantized,
                                  multiply_float,
                                  rms_norm,
                                  swiglu,
                                  to_half,
                                  softmax};
  return kSet;
}

}  // namespace ganglion::llm::avx2

#endif
