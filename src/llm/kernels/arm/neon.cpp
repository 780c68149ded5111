// For Armv8.0 cores such as BlueField-2's Cortex-A72.

#if defined(__aarch64__)

#include "llm/kernels/arm/neon.h"

#include "llm/kernels/arm/sets.h"
#include "llm/kernels/simd/byte_product.h"
#include "llm/kernels/simd/float_kernels.h"

namespace ganglion::llm {
namespace {

// The A72 multiplies 8 bytes a cycle on one pipe, and widens sums on the other. Activations are
// never -128, so two products fit in 16 bits.
struct WideningNeon : Neon {
  // Each step's 4 activations, repeated for each row.
  struct Codes {
    int8x16_t steps[simd::kSteps];
  };
  // Two lanes for each row.
  struct Dot {
    int32x4_t low;
    int32x4_t high;
  };
  static constexpr size_t kByteTokens = 1;
  static constexpr int32_t kHalfAnchor = simd::kAnchorBits / 2;
  static constexpr Ints kStart{kHalfAnchor, kHalfAnchor, kHalfAnchor, kHalfAnchor};

  GANGLION_SIMD_INLINE static Codes codes_of(const simd::InputGroup& group) {
    Codes codes;
#pragma GCC unroll 8
    for (int step = 0; step < simd::kSteps; ++step) {
      const auto four = simd::load_vector<int32_t>(&group.codes[step * simd::kStepColumns]);
      codes.steps[step] = vreinterpretq_s8_s32(vdupq_n_s32(four));
    }
    return codes;
  }
  GANGLION_SIMD_INLINE static Dot start(const simd::InputGroup&, simd::Span) {
    return {addend(kStart), addend(kStart)};
  }
  template <int Step, int /*Bits*/>
  GANGLION_SIMD_INLINE static void add(Dot& dot, Bytes first, Bytes second, const Codes& codes) {
    const int8x16_t a = vreinterpretq_s8_u8(first);
    const int8x16_t b = vreinterpretq_s8_u8(second);
    const int8x16_t x = codes.steps[Step];
    const int8x16_t y = codes.steps[Step + 1];
    const int16x8_t low = vmull_s8(vget_low_s8(a), vget_low_s8(x));
    dot.low = vpadalq_s16(dot.low, vmlal_s8(low, vget_low_s8(b), vget_low_s8(y)));
    dot.high = vpadalq_s16(dot.high, vmlal_high_s8(vmull_high_s8(a, x), b, y));
  }
  GANGLION_SIMD_INLINE static Floats finish(const Dot& dot) {
    return vreinterpretq_f32_s32(vpaddq_s32(dot.low, dot.high));
  }
};

}  // namespace

const KernelSet* neon_kernels() {
  static constexpr KernelSet kSet = simd::with_float_kernels<Neon>(
      {"neon", simd::byte_tile_bytes, simd::pack_signed_bytes, simd::quantize_to_bytes<Neon>,
       simd::ByteProduct<WideningNeon>::multiply});
  return &kSet;
}

}  // namespace ganglion::llm

#endif
