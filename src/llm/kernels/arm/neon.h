#pragma once

#include <arm_neon.h>

// Armv8.0 has all of this, so no function needs marking.
#if !defined(GANGLION_SIMD)
#define GANGLION_SIMD
#endif

#include "llm/kernels/simd/byte_input.h"
#include "llm/kernels/simd/byte_tile.h"

namespace ganglion::llm {

// Everything but the dot product, which is where the two Arm sets differ.
struct Neon {
  using Floats = float32x4_t;
  using Ints = int32x4_t;
  using Bytes = uint8x16_t;
  // 6 tokens' sums and a column of weights take 28 of the 32 registers.
  static constexpr size_t kFloatTokens = 6;
  // Storing the sums after a panel takes the vector pipes, so panels are long.
  static constexpr size_t kPanelGroups = 8;
  static constexpr size_t kJointVectors = 1;
  static constexpr bool kHasLowCodes = false;

  GANGLION_SIMD_INLINE static Floats splat(float x) { return vdupq_n_f32(x); }
  GANGLION_SIMD_INLINE static Floats fma(Floats a, Floats b, Floats c) {
    return vfmaq_f32(c, a, b);
  }
  // For a value that an instruction will overwrite. Loading it each time leaves the two vector
  // pipes free, where copying a register would not.
  template <typename Vector>
  GANGLION_SIMD_INLINE static Vector addend(const Vector& stored) {
    return static_cast<const volatile Vector&>(stored);
  }
  GANGLION_SIMD_INLINE static Floats min(Floats a, Floats b) { return vminq_f32(a, b); }
  GANGLION_SIMD_INLINE static Floats max(Floats a, Floats b) { return vmaxq_f32(a, b); }
  GANGLION_SIMD_INLINE static float sum_of(Floats x) { return vaddvq_f32(x); }
  GANGLION_SIMD_INLINE static float max_of(Floats x) { return vmaxvq_f32(x); }
  GANGLION_SIMD_INLINE static int32_t max_of(Ints x) { return vmaxvq_s32(x); }
  GANGLION_SIMD_INLINE static Ints round(Floats x) { return vcvtnq_s32_f32(x); }
  GANGLION_SIMD_INLINE static float16x4_t to_halves(Floats x) { return vcvt_f16_f32(x); }
  GANGLION_SIMD_INLINE static int8x16_t to_bytes(const Ints* sixteen) {
    const int16x8_t low =
        vuzp1q_s16(vreinterpretq_s16_s32(sixteen[0]), vreinterpretq_s16_s32(sixteen[1]));
    const int16x8_t high =
        vuzp1q_s16(vreinterpretq_s16_s32(sixteen[2]), vreinterpretq_s16_s32(sixteen[3]));
    return vuzp1q_s8(vreinterpretq_s8_s16(low), vreinterpretq_s8_s16(high));
  }
  GANGLION_SIMD_INLINE static int32_t sum_of_bytes(int8x16_t x) { return vaddlvq_s8(x); }
  GANGLION_SIMD_INLINE static Floats load_halves(const uint8_t* from) {
    return vcvt_f32_f16(vreinterpret_f16_u8(vld1_u8(from)));
  }
  GANGLION_SIMD_INLINE static Floats load_bfloats(const uint8_t* from) {
    return vreinterpretq_f32_u32(vshll_n_u16(vreinterpret_u16_u8(vld1_u8(from)), 16));
  }
  GANGLION_SIMD_INLINE static Floats load_factors(const uint8_t* from) {
    const int8x8_t bytes = vcreate_s8(load<uint32_t>(from));
    return vcvtq_f32_s32(vmovl_s16(vget_low_s16(vmovl_s8(bytes))));
  }

  template <int Shift>
  GANGLION_SIMD_INLINE static Bytes shifted(Bytes line) {
    return line << std::max(Shift, 0) >> std::max(-Shift, 0);
  }
  template <simd::Piece Wanted>
  GANGLION_SIMD_INLINE static Bytes extract(Bytes line) {
    constexpr bool kShiftClearsRest =
        Wanted.mask == static_cast<uint8_t>(0xff << std::max(Wanted.shift, 0));
    return kShiftClearsRest ? shifted<Wanted.shift>(line)
                            : shifted<Wanted.shift>(line) & Wanted.mask;
  }
  template <simd::Piece Wanted>
  GANGLION_SIMD_INLINE static Bytes insert(Bytes line, Bytes into) {
    return vbslq_u8(vdupq_n_u8(Wanted.mask), shifted<Wanted.shift>(line), into);
  }
};

}  // namespace ganglion::llm
