#if defined(__x86_64__)

// GCC 12 warns of the undefined vectors in its own AVX-512 intrinsics (its bug 105593).
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop

#include "llm/kernels/x86/sets.h"

#define GANGLION_SIMD __attribute__((target("avx512f,avx512bw,avx512vl,avx512vnni")))
#define GANGLION_SIMD_NAME for_avx512

#include "llm/kernels/simd/byte_product.h"
#include "llm/kernels/simd/float_kernels.h"
#include "llm/kernels/x86/x86.h"

namespace ganglion::llm {
namespace {

using simd::InputGroup;
using simd::load_vector;

// One vector holds a tile's 16 rows.
struct Avx512 : X86 {
  using Floats = float __attribute__((vector_size(64)));
  using Ints = int32_t __attribute__((vector_size(64)));
  using Bytes = uint32_t __attribute__((vector_size(64), may_alias));
  using Dot = Ints;
  static constexpr size_t kFloatTokens = 9;
  static constexpr size_t kByteTokens = 8;
  static constexpr size_t kJointVectors = 1;
  static constexpr bool kHasLowCodes = false;
  // Short panels keep the requests to memory even, which batches of 9 to 20 depend on.
  static constexpr size_t kPanelGroups = 2;

  GANGLION_SIMD_INLINE static Floats splat(float x) { return _mm512_set1_ps(x); }
  GANGLION_SIMD_INLINE static Floats fma(Floats a, Floats b, Floats c) {
    return _mm512_fmadd_ps(a, b, c);
  }
  GANGLION_SIMD_INLINE static Floats addend(const Floats& stored) { return stored; }
  GANGLION_SIMD_INLINE static Floats min(Floats a, Floats b) { return _mm512_min_ps(a, b); }
  GANGLION_SIMD_INLINE static Floats max(Floats a, Floats b) { return _mm512_max_ps(a, b); }
  GANGLION_SIMD_INLINE static float sum_of(Floats x) { return _mm512_reduce_add_ps(x); }
  GANGLION_SIMD_INLINE static float max_of(Floats x) { return _mm512_reduce_max_ps(x); }
  GANGLION_SIMD_INLINE static int32_t max_of(Ints x) {
    return _mm512_reduce_max_epi32(reinterpret_cast<__m512i>(x));
  }
  GANGLION_SIMD_INLINE static Ints round(Floats x) {
    return reinterpret_cast<Ints>(_mm512_cvtps_epi32(x));
  }
  GANGLION_SIMD_INLINE static __m256i to_halves(Floats x) {
    return _mm512_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT);
  }
  GANGLION_SIMD_INLINE static __m128i to_bytes(const Ints* sixteen) {
    return _mm512_cvtepi32_epi8(reinterpret_cast<__m512i>(*sixteen));
  }
  GANGLION_SIMD_INLINE static Floats load_halves(const uint8_t* from) {
    return _mm512_cvtph_ps(load_vector<__m256i>(from));
  }
  GANGLION_SIMD_INLINE static Floats load_bfloats(const uint8_t* from) {
    return _mm512_castsi512_ps(
        _mm512_slli_epi32(_mm512_cvtepu16_epi32(load_vector<__m256i>(from)), 16));
  }
  GANGLION_SIMD_INLINE static Floats load_factors(const uint8_t* from) {
    return _mm512_cvtepi32_ps(_mm512_cvtepi8_epi32(load_vector<__m128i>(from)));
  }

  GANGLION_SIMD_INLINE static Dot start(const InputGroup& group, simd::Span span) {
    return reinterpret_cast<Dot>(_mm512_set1_epi32(group.starts[static_cast<size_t>(span)]));
  }
  // With the intrinsic, GCC 12 spends an instruction on each broadcast and copies each sum.
  GANGLION_SIMD_INLINE static Dot add_step(Dot dot, Bytes weights, const int8_t& codes) {
    asm("vpdpbusd %2%{1to16%}, %1, %0"
        : "+v"(dot)
        : "v"(weights), "m"(reinterpret_cast<const int8_t(&)[simd::kStepColumns]>(codes)));
    return dot;
  }
  template <int Step, int /*Bits*/>
  GANGLION_SIMD_INLINE static void add(Dot& dot, Bytes first, Bytes second, Codes group) {
    dot = add_step(dot, first, group->codes[Step * simd::kStepColumns]);
    dot = add_step(dot, second, group->codes[(Step + 1) * simd::kStepColumns]);
  }
  GANGLION_SIMD_INLINE static Floats finish(Dot dot) { return reinterpret_cast<Floats>(dot); }
};

}  // namespace

const KernelSet* avx512_vnni_kernels() {
  static constexpr KernelSet kSet = simd::with_float_kernels<Avx512>(
      {"avx512-vnni", simd::byte_tile_bytes, simd::pack_unsigned_bytes,
       simd::quantize_to_bytes<Avx512>, simd::ByteProduct<Avx512>::multiply});
  const bool supported = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                         __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vnni");
  return supported ? &kSet : nullptr;
}

}  // namespace ganglion::llm

#endif
