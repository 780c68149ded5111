#pragma once

#include <algorithm>
#include <cmath>

#include "llm/format/blocks.h"
#include "llm/kernels/kernel_set.h"
#include "llm/kernels/simd/lanes.h"

namespace ganglion::llm::simd {

template <typename Isa>
struct ElementWise {
  using Floats = typename Isa::Floats;
  using Ints = typename Isa::Ints;
  static constexpr size_t kWidth = kLanes<Isa>;

  GANGLION_SIMD_INLINE static Floats at(const float* from) { return load_vector<Floats>(from); }

  // A NaN stays one.
  GANGLION_SIMD_INLINE static Floats clamp(Floats x, float limit) {
    return Isa::min(Isa::splat(limit), Isa::max(Isa::splat(-limit), x));
  }

  // 2^n * e^r, with r small enough for seven terms of the series. The clamp keeps results, and
  // products of them, away from subnormal numbers, which are slow.
  GANGLION_SIMD_INLINE static Floats exponential(Floats x) {
    x = clamp(x, 60);
    const Ints n = Isa::round(x * 1.44269504F);
    const Floats r = Isa::fma(__builtin_convertvector(n, Floats), Isa::splat(-0.693147181F), x);
    Floats series = Isa::splat(1.0F / 720);
    for (const float term : {1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1.0F, 1.0F}) {
      series = Isa::fma(series, r, Isa::splat(term));
    }
    return series * reinterpret_cast<Floats>((n + 127) << 23);
  }

  GANGLION_SIMD static void rms_norm(const float* in, const float* weights, float epsilon,
                                     size_t count, float* out) {
    Floats squares[kTileRows / kWidth] = {};
    for (size_t i = 0; i < count; i += kTileRows) {
      for (size_t part = 0; part < std::size(squares); ++part) {
        const Floats x = at(in + i + part * kWidth);
        squares[part] = Isa::fma(x, x, squares[part]);
      }
    }
    for (size_t part = 1; part < std::size(squares); ++part) squares[0] += squares[part];
    const float scale =
        1 / std::sqrt(Isa::sum_of(squares[0]) / static_cast<float>(count) + epsilon);
    for (size_t i = 0; i < count; i += kWidth) {
      store_vector(out + i, at(in + i) * scale * at(weights + i));
    }
  }

  GANGLION_SIMD static void swiglu(float* gate, const float* up, size_t count) {
    for (size_t i = 0; i < count; i += kWidth) {
      const Floats x = at(gate + i);
      store_vector(gate + i, x / (exponential(-x) + 1.0F) * at(up + i));
    }
  }

  // (1 + tanh(y)) / 2 is the logistic function of 2y.
  GANGLION_SIMD static void geglu(float* gate, const float* up, size_t count) {
    for (size_t i = 0; i < count; i += kWidth) {
      const Floats x = at(gate + i);
      const Floats exponent =
          x * Isa::fma(x * x, Isa::splat(-0.0713548163F), Isa::splat(-1.59576912F));
      store_vector(gate + i, x / (exponential(exponent) + 1.0F) * at(up + i));
    }
  }

  GANGLION_SIMD static void soft_cap(float* values, size_t count, float scale, float cap) {
    for (size_t i = 0; i < count; i += kWidth) {
      const Floats grown = exponential(at(values + i) * (2 * scale / cap));
      store_vector(values + i, (grown - 1.0F) / (grown + 1.0F) * cap);
    }
  }

  GANGLION_SIMD static void to_half(const float* in, size_t count, uint16_t* out) {
    for (size_t i = 0; i < count; i += kWidth) {
      store_vector(out + i, Isa::to_halves(clamp(at(in + i), kMaxHalf)));
    }
  }
};

}  // namespace ganglion::llm::simd
