#if defined(__x86_64__)

#include "llm/kernels/x86/avx2_tile.h"

namespace ganglion::llm::avx2 {
namespace {

// One group of a tile, decoded step by step.
template <TensorType Type>
struct PackedGroup {
  using Layout = TileLayout<Type>;
  static constexpr bool kHasOffset = Layout::kHasOffset;

  const __m256i* tile;
  size_t group;

  GANGLION_SIMD_INLINE __m256i factor(size_t which, size_t half) const {
    const auto* bytes = reinterpret_cast<const uint8_t*>(tile + Layout::factors(group));
    return _mm256_cvtepi8_epi32(_mm_cvtsi64_si128(load<int64_t>(bytes + 16 * which + 8 * half)));
  }
  GANGLION_SIMD_INLINE __m256 header(size_t which, size_t half) const {
    const __m256 value = _mm256_cvtph_ps(
        reinterpret_cast<const __m128i*>(tile + Layout::block(group) + which)[half]);
    return kHasOffset && Layout::kFactors > 0 ? value * _mm256_cvtepi32_ps(factor(which, half))
                                              : value;
  }
  GANGLION_SIMD_INLINE __m256 scale(size_t half) const { return header(0, half); }
  GANGLION_SIMD_INLINE __m256 offset(size_t half) const {
    return _mm256_fmsub_ps(scale(half), _mm256_set1_ps(centre_of(Type)), header(1, half));
  }
  GANGLION_SIMD_INLINE __m256i weights(size_t half, int step) const {
    const __m256i codes = extract<Layout::kBits>(tile + Layout::codes(group, half), step);
    if constexpr (Type != TensorType::kQ6_K) return codes;
    const __m256i low = factor(step / 8, half);
    return _mm256_mullo_epi16(codes, _mm256_blend_epi16(low, _mm256_slli_epi32(low, 16), 0xaa));
  }
  GANGLION_SIMD_INLINE void prefetch() const {
    const auto* ahead =
        reinterpret_cast<const char*>(tile + Layout::factors(group)) + simd::kPrefetchBytes;
    for (size_t line = 0; line <= Layout::kGroupSize / 2; ++line) simd::prefetch(ahead + 64 * line);
  }
};

// The same group decoded once, for many tokens to use.
template <bool HasOffset>
struct DecodedGroup {
  static constexpr bool kHasOffset = HasOffset;

  __m256i steps[kSteps][2];
  __m256 scales[2];
  __m256 offsets[2];

  GANGLION_SIMD_INLINE __m256 scale(size_t half) const { return scales[half]; }
  GANGLION_SIMD_INLINE __m256 offset(size_t half) const { return offsets[half]; }
  GANGLION_SIMD_INLINE __m256i weights(size_t half, int step) const { return steps[step][half]; }
};

// Adds one group's products for some tokens to `sums`, two vectors a token. Every batch size goes
// through this one function, so all round alike.
template <size_t Tokens, typename Group>
GANGLION_SIMD_INLINE void accumulate(const Group& group, const int16_t* codes,
                                     const float* group_sums, __m256* sums) {
  __m256i dots[2 * Tokens];
#pragma GCC unroll 16
  for (int step = 0; step < kSteps; ++step) {
    const __m256i weights[2] = {group.weights(0, step), group.weights(1, step)};
#pragma GCC unroll 6
    for (size_t token = 0; token < Tokens; ++token) {
      const auto* bytes = reinterpret_cast<const uint8_t*>(codes + token * kGroup + 2 * step);
      const __m256i pair = _mm256_set1_epi32(load<int32_t>(bytes));
#pragma GCC unroll 2
      for (size_t half = 0; half < 2; ++half) {
        __m256i dot = _mm256_madd_epi16(weights[half], pair);
        if (step > 0) dot = _mm256_add_epi32(dot, dots[2 * token + half]);
        // Otherwise the compiler regroups the additions into a tree that spills registers.
        asm volatile("" : "+x"(dot));
        dots[2 * token + half] = dot;
      }
    }
  }
#pragma GCC unroll 12
  for (size_t i = 0; i < 2 * Tokens; ++i) {
    sums[i] = _mm256_fmadd_ps(_mm256_cvtepi32_ps(dots[i]), group.scale(i % 2), sums[i]);
    if constexpr (Group::kHasOffset) {
      sums[i] = _mm256_fmadd_ps(_mm256_set1_ps(group_sums[i / 2]), group.offset(i % 2), sums[i]);
    }
  }
}

// Takes `Tokens` tokens at a time, and hands what is left to the next smaller size.
template <size_t Tokens, bool HasOffset>
GANGLION_SIMD __attribute__((noinline)) void accumulate_all(const DecodedGroup<HasOffset>& group,
                                                            const int16_t* codes,
                                                            const float* group_sums, __m256* sums,
                                                            size_t tokens) {
  for (; tokens >= Tokens;
       tokens -= Tokens, codes += Tokens * kGroup, group_sums += Tokens, sums += 2 * Tokens) {
    asm volatile("" ::: "memory");  // The weights do not fit in registers, so must not be hoisted.
    accumulate<Tokens>(group, codes, group_sums, sums);
  }
  if constexpr (Tokens > 1) {
    if (tokens > 0) accumulate_all<Tokens - 1>(group, codes, group_sums, sums, tokens);
  }
}

GANGLION_SIMD_INLINE void write_sums(const __m256* sums, size_t tokens, const Input& input,
                                     const Output& output) {
  for (size_t i = 0; i < 2 * tokens; ++i) {
    float* out = output.values + i / 2 * output.stride + i % 2 * 8;
    const __m256 before = output.accumulate ? _mm256_loadu_ps(out) : _mm256_setzero_ps();
    _mm256_storeu_ps(out, _mm256_fmadd_ps(sums[i], _mm256_set1_ps(input.scales[i / 2]), before));
  }
}

template <TensorType Type>
GANGLION_SIMD void multiply_one(const __m256i* tile, const Input& input, const Output& output) {
  __m256 sums[2] = {};
  for (size_t index = 0; index < input.columns / kGroup; ++index) {
    const PackedGroup<Type> group{tile, index};
    group.prefetch();
    accumulate<1>(group, input.codes + index * kGroup, input.group_sums + index, sums);
  }
  write_sums(sums, 1, input, output);
}

template <TensorType Type>
GANGLION_SIMD void multiply_many(const __m256i* tile, const Input& input, const Output& output) {
  __m256 sums[2 * kMaxInputTokens];
  std::memset(sums, 0, 2 * input.tokens * sizeof(__m256));
  DecodedGroup<TileLayout<Type>::kHasOffset> decoded;
  for (size_t index = 0; index < input.columns / kGroup; ++index) {
    const PackedGroup<Type> group{tile, index};
    group.prefetch();
    for (size_t half = 0; half < 2; ++half) {
#pragma GCC unroll 16
      for (int step = 0; step < kSteps; ++step)
        decoded.steps[step][half] = group.weights(half, step);
      decoded.scales[half] = group.scale(half);
      if constexpr (TileLayout<Type>::kHasOffset) decoded.offsets[half] = group.offset(half);
    }
    const size_t first = index * input.tokens;
    accumulate_all<kRegisterTokens>(decoded, input.codes + first * kGroup, input.group_sums + first,
                                    sums, input.tokens);
  }
  write_sums(sums, input.tokens, input, output);
}

}  // namespace

void multiply_quantized(TensorType type, const uint8_t* tile, const Input& input,
                        const Output& output) {
  visit_quantized(type, [&](auto tag) {
    const auto multiply = input.tokens == 1 ? multiply_one<tag()> : multiply_many<tag()>;
    multiply(reinterpret_cast<const __m256i*>(tile), input, output);
  });
}

}  // namespace ganglion::llm::avx2

#endif
