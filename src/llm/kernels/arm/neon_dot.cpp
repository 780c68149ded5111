// For cores with dot-product instructions, such as BlueField-3's Cortex-A78.

#if defined(__aarch64__)

#include <sys/auxv.h>

// Allows sdot in the kernel alone. The rest of the file must run on Armv8.0.
#if defined(__clang__)
#define GANGLION_SIMD __attribute__((target("dotprod")))
#endif
#if defined(__clang__) || defined(__ARM_FEATURE_DOTPROD)
#define GANGLION_ALLOW_SDOT ""
#else
#define GANGLION_ALLOW_SDOT ".arch armv8.2-a+dotprod\n\t"
#endif

#include "llm/kernels/arm/neon.h"
#include "llm/kernels/arm/sets.h"
#include "llm/kernels/simd/byte_product.h"

namespace ganglion::llm {
namespace {

struct DotNeon : Neon {
  using Codes = int8x16x2_t;
  using Dot = Ints;
  static constexpr size_t kByteTokens = 4;
  static constexpr Ints kStart{simd::kAnchorBits, simd::kAnchorBits, simd::kAnchorBits,
                               simd::kAnchorBits};

  GANGLION_SIMD_INLINE static Codes codes_of(const simd::InputGroup& group) {
    return {{vld1q_s8(&group.codes[0]), vld1q_s8(&group.codes[16])}};
  }
  GANGLION_SIMD_INLINE static Dot start(const simd::InputGroup&, simd::Span) {
    return addend(kStart);
  }
  // As assembly, because older Clangs offer the intrinsic only to a file built for Armv8.2.
  template <int Step>
  GANGLION_SIMD_INLINE static void add_step(Dot& dot, Bytes weights, const Codes& codes) {
    asm(GANGLION_ALLOW_SDOT "sdot %0.4s, %1.16b, %2.4b[%3]"
        : "+w"(dot)
        : "w"(weights), "w"(codes.val[Step / 4]), "i"(Step % 4));
  }
  template <int Step, int /*Bits*/>
  GANGLION_SIMD_INLINE static void add(Dot& dot, Bytes first, Bytes second, const Codes& codes) {
    add_step<Step>(dot, first, codes);
    add_step<Step + 1>(dot, second, codes);
  }
  GANGLION_SIMD_INLINE static Floats finish(Dot dot) { return vreinterpretq_f32_s32(dot); }
};

}  // namespace

const KernelSet* neon_dot_kernels() {
  static const KernelSet set = [] {
    KernelSet faster = *neon_kernels();
    faster.name = "neon-dot";
    faster.multiply_quantized = simd::ByteProduct<DotNeon>::multiply;
    return faster;
  }();
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0 ? &set : nullptr;
}

}  // namespace ganglion::llm

#endif
