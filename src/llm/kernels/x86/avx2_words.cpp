#if defined(__x86_64__)

#include "llm/kernels/x86/avx2.h"

// One vpmaddwd multiplies two columns of 8 rows by a broadcast pair of activations, and needs no
// sign fix-up, widening step or horizontal sum. A line of a byte tile makes two such steps: its
// even bytes, and then its odd ones.

namespace ganglion::llm::avx2 {
namespace {

using Tile = simd::ByteTile<TensorType::kQ8_0>;
constexpr int kSteps = 2 * simd::kSteps;
// More tokens than this repay decoding a group first.
constexpr size_t kFewTokens = simd::block_tokens(4);

// They follow the bytes, group by group, so a group's tokens are read as one stream.
int16_t* words_of(const Input& input) { return input.codes + input.tokens * input.columns; }

struct PackedGroup {
  const uint8_t* tile;
  size_t group;

  GANGLION_SIMD_INLINE __m256 scale(size_t half) const {
    return Avx2::load_halves(tile + Tile::scales(group) + 16 * half);
  }
  GANGLION_SIMD_INLINE __m256i weights(size_t half, int step) const {
    const auto bytes = simd::load_vector<__m256i>(tile + Tile::codes(group) +
                                                  step / 2 * simd::kLineBytes + 32 * half);
    return _mm256_srai_epi16(step % 2 == 0 ? _mm256_slli_epi16(bytes, 8) : bytes, 8);
  }
  GANGLION_SIMD_INLINE void prefetch() const {
    simd::prefetch_stream<Tile::kGroupBytes>(tile + group * Tile::kGroupBytes);
  }
};

// The same group decoded once, for many tokens to use.
struct DecodedGroup {
  __m256i steps[kSteps][2];
  __m256 scales[2];

  GANGLION_SIMD_INLINE __m256 scale(size_t half) const { return scales[half]; }
  GANGLION_SIMD_INLINE __m256i weights(size_t half, int step) const { return steps[step][half]; }
};

// Adds one group's products for some tokens to `sums`, two vectors a token. Every batch size goes
// through this one function, so all round alike.
template <size_t Tokens, typename Group>
GANGLION_SIMD_INLINE void accumulate(const Group& group, const int16_t* codes, __m256* sums) {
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
  }
}

// Takes `Tokens` tokens at a time, and hands what is left to the next smaller size.
template <size_t Tokens>
GANGLION_SIMD __attribute__((noinline)) void accumulate_all(const DecodedGroup& group,
                                                            const int16_t* codes, __m256* sums,
                                                            size_t tokens) {
  for (; tokens >= Tokens; tokens -= Tokens, codes += Tokens * kGroup, sums += 2 * Tokens) {
    asm volatile("" ::: "memory");  // The weights do not fit in registers, so must not be hoisted.
    accumulate<Tokens>(group, codes, sums);
  }
  if constexpr (Tokens > 1) {
    if (tokens > 0) accumulate_all<Tokens - 1>(group, codes, sums, tokens);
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

template <size_t Tokens>
GANGLION_SIMD __attribute__((noinline)) void multiply_few(const uint8_t* tile, const Input& input,
                                                          const Output& output) {
  if constexpr (Tokens > 1) {
    if (input.tokens < Tokens) return multiply_few<Tokens - 1>(tile, input, output);
  }
  __m256 sums[2 * Tokens] = {};
  for (size_t index = 0; index < input.columns / kGroup; ++index) {
    const PackedGroup group{tile, index};
    group.prefetch();
    accumulate<Tokens>(group, words_of(input) + index * Tokens * kGroup, sums);
  }
  write_sums(sums, Tokens, input, output);
}

GANGLION_SIMD void multiply_many(const uint8_t* tile, const Input& input, const Output& output) {
  __m256 sums[2 * kMaxInputTokens];
  std::memset(sums, 0, 2 * input.tokens * sizeof(__m256));
  DecodedGroup decoded;
  for (size_t index = 0; index < input.columns / kGroup; ++index) {
    const PackedGroup group{tile, index};
    group.prefetch();
    for (size_t half = 0; half < 2; ++half) {
#pragma GCC unroll 16
      for (int step = 0; step < kSteps; ++step)
        decoded.steps[step][half] = group.weights(half, step);
      decoded.scales[half] = group.scale(half);
    }
    accumulate_all<simd::block_tokens(Avx2::kFloatTokens)>(
        decoded, words_of(input) + index * input.tokens * kGroup, sums, input.tokens);
  }
  write_sums(sums, input.tokens, input, output);
}

}  // namespace

GANGLION_SIMD void quantize_to_words(const Input& input, size_t token) {
  const float* values = input.values + token * input.stride;
  // Compared as integers, a NaN is the largest magnitude, so it reaches the output.
  __m256i most = _mm256_setzero_si256();
  for (size_t i = 0; i < input.columns; i += 8) {
    const __m256i bits = _mm256_castps_si256(_mm256_loadu_ps(values + i));
    most = _mm256_max_epi32(most, bits & _mm256_set1_epi32(INT32_MAX));
  }
  const auto largest = std::bit_cast<float>(Avx2::max_of(reinterpret_cast<Avx2::Ints>(most)));
  input.scales[token] = largest / kMaxActivation;
  const float inverse = kMaxActivation / std::max(largest, 1e-30F);
  for (size_t group = 0; group < input.columns / kGroup; ++group) {
    const size_t slot = group * input.tokens + token;
    for (size_t i = 0; i < kGroup; i += 16) {
      const __m256i low =
          _mm256_cvtps_epi32(_mm256_loadu_ps(values + group * kGroup + i) * inverse);
      const __m256i high =
          _mm256_cvtps_epi32(_mm256_loadu_ps(values + group * kGroup + i + 8) * inverse);
      // The first two shuffles give the order of steps; the last undoes the pack's interleaving.
      const __m256i codes =
          _mm256_packs_epi32(_mm256_shuffle_epi32(low, 0xd8), _mm256_shuffle_epi32(high, 0xd8));
      _mm256_store_si256(reinterpret_cast<__m256i*>(words_of(input) + slot * kGroup + i),
                         _mm256_permute4x64_epi64(codes, 0xd8));
    }
  }
}

void multiply_words(const uint8_t* tile, const Input& input, const Output& output) {
  (input.tokens <= kFewTokens ? multiply_few<kFewTokens> : multiply_many)(tile, input, output);
}

}  // namespace ganglion::llm::avx2

#endif
