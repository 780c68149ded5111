#if defined(__x86_64__)

#include "llm/kernels/x86/avx2.h"

#include <cpuid.h>
#include <immintrin.h>

#include "llm/kernels/simd/float_kernels.h"
#include "llm/kernels/x86/sets.h"

namespace ganglion::llm {
namespace {

struct Avx2 {
  using Floats = float __attribute__((vector_size(32)));
  using Ints = int32_t __attribute__((vector_size(32)));
  static constexpr size_t kFloatTokens = avx2::kRegisterTokens;

  GANGLION_SIMD_INLINE static Floats splat(float x) { return _mm256_set1_ps(x); }
  GANGLION_SIMD_INLINE static Floats fma(Floats a, Floats b, Floats c) {
    return _mm256_fmadd_ps(a, b, c);
  }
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

// Codes and sums are stored group by group, so a group's tokens are read as one stream.
GANGLION_SIMD void quantize(const Input& input, size_t token) {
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
    input.group_sums[slot] = Avx2::sum_of(_mm256_cvtepi32_ps(sum));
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

}  // namespace

const KernelSet* avx2_kernels() {
  static constexpr KernelSet kSet =
      simd::with_float_kernels<Avx2>({"avx2", avx2::quantized_tile_bytes, avx2::pack_quantized,
                                      quantize, avx2::multiply_quantized});
  return supported() ? &kSet : nullptr;
}

}  // namespace ganglion::llm

#endif
