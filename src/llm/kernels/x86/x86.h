#pragma once

#include <emmintrin.h>

#include "llm/kernels/simd/byte_input.h"
#include "llm/kernels/simd/byte_tile.h"

namespace ganglion::llm {
// Each file that includes this has its own GANGLION_SIMD, and so needs its own copy.
inline namespace GANGLION_SIMD_NAME {

// What does not depend on the width of a vector.
struct X86 {
  using Codes = const simd::InputGroup*;

  GANGLION_SIMD_INLINE static int32_t sum_of_bytes(__m128i x) {
    const __m128i sums = _mm_sad_epu8(x ^ _mm_set1_epi8(INT8_MIN), _mm_setzero_si128());
    return static_cast<int32_t>(sums[0] + sums[1]) - 16 * 128;
  }

  // x86 cannot shift single bytes. The masks remove what crosses between them.
  template <simd::Piece Wanted, typename Bytes>
  GANGLION_SIMD_INLINE static Bytes extract(Bytes line) {
    constexpr uint32_t kMask = Wanted.mask * 0x01010101U;
    return (line << std::max(Wanted.shift, 0) >> std::max(-Wanted.shift, 0)) & kMask;
  }
  template <simd::Piece Wanted, typename Bytes>
  GANGLION_SIMD_INLINE static Bytes insert(Bytes line, Bytes into) {
    return into | extract<Wanted>(line);
  }

  GANGLION_SIMD_INLINE static Codes codes_of(const simd::InputGroup& group) { return &group; }
};

}  // namespace GANGLION_SIMD_NAME
}  // namespace ganglion::llm
