#pragma once

// The AVX2 layout of a quantized tile.
//
// Activations are 16-bit, so one vpmaddwd multiplies two columns of 8 rows by a broadcast pair of
// activations and needs no sign fix-up, widening step or horizontal sum. A group of 32 columns is
// 16 such steps. Step s covers columns c and c + 2, where c = 4 * (s / 2) + s % 2; that order makes
// packing Q8_0 a plain transposition. Each 16-bit lane holds its 16 codes as a stream of signed
// bit fields, so one pair of shifts decodes every type.

#include <immintrin.h>

#include "llm/format/blocks.h"
#include "llm/kernels/x86/avx2.h"

namespace ganglion::llm::avx2 {

constexpr int kSteps = 16;

// Offsets count 32-byte vectors. A block is: the rows' F16 scales, their F16 minimum scales
// (if any), and its groups. A group is: two lots of 16 factors (in the K types), then kBits vectors
// for rows 0-7 and kBits for rows 8-15.
template <TensorType Type>
struct TileLayout {
  static constexpr int kBits = info(Type).code_bits;
  static constexpr bool kHasOffset = info(Type).has_minimum;
  static constexpr size_t kGroups = info(Type).block_values / kGroup;
  static constexpr size_t kHeader = kHasOffset ? 2 : 1;
  static constexpr size_t kFactors = kGroups > 1 ? 1 : 0;
  static constexpr size_t kGroupSize = kFactors + 2 * static_cast<size_t>(kBits);

  static constexpr size_t block(size_t group) {
    return group / kGroups * (kHeader + kGroups * kGroupSize);
  }
  static constexpr size_t factors(size_t group) {
    return block(group) + kHeader + group % kGroups * kGroupSize;
  }
  static constexpr size_t codes(size_t group, size_t half) {
    return factors(group) + kFactors + half * kBits;
  }
};

// The sign-extended codes of one step.
template <int Bits>
GANGLION_SIMD_INLINE __m256i extract(const __m256i* words, int step) {
  const int word = step * Bits / 16;
  const int low = step * Bits % 16;
  if (low + Bits == 16) return _mm256_srai_epi16(words[word], low);
  if (low + Bits < 16)
    return _mm256_srai_epi16(_mm256_slli_epi16(words[word], 16 - low - Bits), 16 - Bits);
  const __m256i top = _mm256_slli_epi16(words[word + 1], 32 - low - Bits);
  return _mm256_or_si256(_mm256_srai_epi16(top, 16 - Bits), _mm256_srli_epi16(words[word], low));
}

}  // namespace ganglion::llm::avx2
