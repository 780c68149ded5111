#if defined(__x86_64__)

#include "llm/kernels/x86/avx2.h"

#include <cpuid.h>

#include "llm/kernels/simd/byte_product.h"
#include "llm/kernels/simd/float_kernels.h"
#include "llm/kernels/x86/sets.h"

namespace ganglion::llm {
namespace {

using simd::InputGroup;

// vpmaddubsw sums pairs of products in 16 bits, so it takes codes in the low bits of their bytes,
// and of 6 bits at most.
struct NarrowAvx2 : Avx2 {
  using Shorts = int16_t __attribute__((vector_size(32)));
  struct Dot {
    Ints wide;
    Shorts narrow;
  };
  static constexpr size_t kByteTokens = 4;
  static constexpr size_t kJointVectors = 2;
  static constexpr size_t kPanelGroups = 4;
  static constexpr bool kHasLowCodes = true;

  GANGLION_SIMD_INLINE static Dot start(const InputGroup& group, simd::Span span) {
    return {Ints{} + group.starts[static_cast<size_t>(span)], Shorts{}};
  }
  GANGLION_SIMD_INLINE static Shorts products(Bytes weights, const int8_t& four) {
    return reinterpret_cast<Shorts>(_mm256_maddubs_epi16(
        reinterpret_cast<__m256i>(weights), _mm256_set1_epi32(simd::load_vector<int32_t>(&four))));
  }
  // Widens as seldom as 16 bits allow, which also scales the codes up to the top of their bytes.
  template <int Step, int Bits>
  GANGLION_SIMD_INLINE static void add(Dot& dot, Bytes first, Bytes second, Codes group) {
    constexpr int kStepsThatFit = 128 >> Bits;
    Shorts sum = products(first, group->codes[Step * simd::kStepColumns]);
    if constexpr (Step % kStepsThatFit != 0) sum += dot.narrow;
    sum += products(second, group->codes[(Step + 1) * simd::kStepColumns]);
    // Otherwise the compiler regroups the additions into a tree that spills registers.
    asm volatile("" : "+x"(sum));
    dot.narrow = sum;
    if constexpr ((Step + 2) % kStepsThatFit == 0) {
      dot.wide += reinterpret_cast<Ints>(
          _mm256_madd_epi16(reinterpret_cast<__m256i>(sum), _mm256_set1_epi16(1 << (8 - Bits))));
    }
  }
  GANGLION_SIMD_INLINE static Floats finish(const Dot& dot) {
    return reinterpret_cast<Floats>(dot.wide);
  }
};

void pack(TensorType type, const TileRows& rows, size_t columns, uint8_t* tile) {
  (type == TensorType::kQ8_0 ? simd::pack_signed_bytes : simd::pack_unsigned_bytes)(type, rows,
                                                                                    columns, tile);
}

void quantize(const Input& input, size_t token) {
  simd::quantize_to_bytes<Avx2>(input, token);
  avx2::quantize_to_words(input, token);
}

void multiply(TensorType type, const uint8_t* tile, const Input& input, const Output& output) {
  visit_quantized(type, [&](auto tag) {
    if constexpr (tag() == TensorType::kQ8_0) {
      avx2::multiply_words(tile, input, output);
    } else {
      simd::ByteProduct<NarrowAvx2>::multiply_as<tag()>(tile, input, output);
    }
  });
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
      simd::with_float_kernels<Avx2>({"avx2", simd::byte_tile_bytes, pack, quantize, multiply});
  return supported() ? &kSet : nullptr;
}

}  // namespace ganglion::llm

#endif
