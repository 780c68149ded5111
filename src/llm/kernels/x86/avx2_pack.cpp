#if defined(__x86_64__)

#include "llm/kernels/x86/avx2_tile.h"

namespace ganglion::llm::avx2 {
namespace {

// Of an 8 by 8 matrix of 32-bit elements.
GANGLION_SIMD_INLINE void transpose(__m256i* rows) {
  __m256i pairs[8];
  for (int i = 0; i < 8; i += 2) {
    pairs[i] = _mm256_unpacklo_epi32(rows[i], rows[i + 1]);
    pairs[i + 1] = _mm256_unpackhi_epi32(rows[i], rows[i + 1]);
  }
  __m256i quads[8];
  for (int i = 0; i < 8; i += 2) {
    const int first = i / 4 * 4 + i % 4 / 2;
    quads[i] = _mm256_unpacklo_epi64(pairs[first], pairs[first + 2]);
    quads[i + 1] = _mm256_unpackhi_epi64(pairs[first], pairs[first + 2]);
  }
  for (int i = 0; i < 4; ++i) {
    rows[i] = _mm256_permute2x128_si256(quads[i], quads[i + 4], 0x20);
    rows[i + 4] = _mm256_permute2x128_si256(quads[i], quads[i + 4], 0x31);
  }
}

// From a stream of 8-bit fields to one of narrower fields.
template <int Bits>
GANGLION_SIMD_INLINE void narrow(const __m256i* bytes, __m256i* words) {
  for (int word = 0; word < Bits; ++word)
    words[word] = Bits == 8 ? bytes[word] : _mm256_setzero_si256();
  if constexpr (Bits < 8) {
#pragma GCC unroll 16
    for (int step = 0; step < kSteps; ++step) {
      const __m256i field = extract<8>(bytes, step) & _mm256_set1_epi16((1 << Bits) - 1);
      const int word = step * Bits / 16;
      const int low = step * Bits % 16;
      words[word] |= _mm256_slli_epi16(field, low);
      if (low + Bits > 16) words[word + 1] |= _mm256_srli_epi16(field, 16 - low);
    }
  }
}

template <TensorType Type>
GANGLION_SIMD void pack(const TileRows& rows, size_t groups, uint8_t* tile) {
  using Layout = TileLayout<Type>;
  for (size_t group = 0; group < groups; ++group) {
    uint8_t* header = tile + 32 * Layout::block(group);
    uint8_t* factors = tile + 32 * Layout::factors(group);
    for (size_t half = 0; half < 2; ++half) {
      __m256i codes[8];
      for (size_t lane = 0; lane < 8; ++lane) {
        const size_t row = 8 * half + lane;
        const StoredGroup stored = read_group<Type>(rows[row], group);
        std::memcpy(&codes[lane], stored.codes.data(), kGroup);
        store(header + 2 * row, stored.scale);
        if constexpr (Layout::kHasOffset) store(header + 32 + 2 * row, stored.min_scale);
        if constexpr (Layout::kFactors > 0) {
          store(factors + row, stored.factors[0]);
          store(factors + kTileRows + row, stored.factors[1]);
        }
      }
      transpose(codes);
      narrow<Layout::kBits>(codes, reinterpret_cast<__m256i*>(tile) + Layout::codes(group, half));
    }
  }
}

}  // namespace

size_t quantized_tile_bytes(TensorType type, size_t columns) {
  return visit_quantized(type,
                         [&](auto tag) { return 32 * TileLayout<tag()>::block(columns / kGroup); });
}

void pack_quantized(TensorType type, const TileRows& rows, size_t columns, uint8_t* tile) {
  visit_quantized(type, [&](auto tag) { pack<tag()>(rows, columns / kGroup, tile); });
}

}  // namespace ganglion::llm::avx2

#endif
