#pragma once

// Two ways to read a group of a byte tile. Both take the index of a vector of rows.

#include "llm/kernels/simd/byte_input.h"
#include "llm/kernels/simd/byte_tile.h"

namespace ganglion::llm::simd {

// Straight from the tile.
template <typename Isa, TensorType Type>
struct PackedGroup {
  using Floats = typename Isa::Floats;
  using Bytes = typename Isa::Bytes;
  using Tile = ByteTile<Type>;
  static constexpr bool kHasOffset = info(Type).has_minimum;
  static constexpr bool kHasHalves = Type == TensorType::kQ6_K;
  // How many bits of a decoded byte are in use, counted from the lowest.
  static constexpr int kCodeBits = Isa::kHasLowCodes ? Tile::kBits : 8;

  const uint8_t* tile;
  size_t group;

  GANGLION_SIMD_INLINE Floats halves(size_t start, size_t vector) const {
    return Isa::load_halves(tile + start + 2 * vector * kLanes<Isa>);
  }
  GANGLION_SIMD_INLINE Floats factor(size_t which, size_t vector) const {
    return Isa::load_factors(tile + Tile::factors(group, which) + vector * kLanes<Isa>);
  }
  GANGLION_SIMD_INLINE Floats scale(size_t half, size_t vector) const {
    Floats value = halves(Tile::scales(group), vector);
    if constexpr (Tile::kHasFactors) value *= factor(half, vector);
    return value;
  }
  // Exact, as a scale has at most 19 significant bits.
  GANGLION_SIMD_INLINE Floats anchor(size_t half, size_t vector) const {
    return scale(half, vector) * -kAnchor;
  }
  GANGLION_SIMD_INLINE Floats offset(size_t vector) const {
    Floats minimum = halves(Tile::min_scales(group), vector);
    if constexpr (Tile::kHasFactors) minimum *= factor(1, vector);
    return Isa::fma(scale(0, vector), Isa::splat(-centre_of(Type)), minimum) * -Tile::kGain;
  }

  // Gathers the pieces of a step from `Line` downwards, the top bits first.
  template <int Step, int Line = Tile::kBits - 1, bool First = true>
  GANGLION_SIMD_INLINE Bytes step(size_t vector, Bytes gathered = Bytes{}) const {
    constexpr Piece kPiece = piece_of(Tile::kBits, Step, Line).lowered(8 - kCodeBits);
    if constexpr (kPiece.mask != 0) {
      const Bytes line = load_vector<Bytes>(tile + Tile::codes(group) + Line * kLineBytes +
                                            vector * sizeof(Bytes));
      gathered = First ? Isa::template extract<kPiece>(line)
                       : Isa::template insert<kPiece>(line, gathered);
    }
    if constexpr (Line == 0) {
      return gathered;
    } else {
      return step<Step, Line - 1, (First && kPiece.mask == 0)>(vector, gathered);
    }
  }
};

// Decoded once, for many tokens to use. With codes in the top bits, Q8_0, Q4_0 and Q5_0 decode to
// the same thing.
template <typename Isa, bool HasOffset, bool HasHalves, int CodeBits>
struct DecodedGroup {
  using Floats = typename Isa::Floats;
  using Bytes = typename Isa::Bytes;
  static constexpr bool kHasOffset = HasOffset;
  static constexpr bool kHasHalves = HasHalves;
  static constexpr int kCodeBits = CodeBits;
  static constexpr size_t kVectors = kTileRows / kLanes<Isa>;
  static constexpr size_t kScales = HasHalves ? 2 : 1;

  const Bytes* steps;  // Points to `widened`, or into a tile that needs no decoding.
  Floats scales[kScales][kVectors];
  Floats anchors[kScales][kVectors];
  Floats offsets[kVectors];
  Bytes widened[kSteps * kVectors];

  template <TensorType Type>
  GANGLION_SIMD_INLINE void decode(const PackedGroup<Isa, Type>& packed) {
    constexpr bool kNarrow = ByteTile<Type>::kBits < 8;
    steps = kNarrow
                ? widened
                : reinterpret_cast<const Bytes*>(packed.tile + ByteTile<Type>::codes(packed.group));
#pragma GCC unroll 4
    for (size_t vector = 0; vector < kVectors; ++vector) {
      for (size_t half = 0; half < kScales; ++half) {
        const Floats value = packed.scale(half, vector);
        anchors[half][vector] = packed.anchor(half, vector);
        scales[half][vector] = value;
      }
      if constexpr (HasOffset) offsets[vector] = packed.offset(vector);
      if constexpr (kNarrow) widen(packed, vector, std::make_integer_sequence<int, kSteps>());
    }
  }
  template <typename Packed, int... Steps>
  GANGLION_SIMD_INLINE void widen(const Packed& packed, size_t vector,
                                  std::integer_sequence<int, Steps...>) {
    // All are read before any is written, which the compiler must assume could change the tile.
    const Bytes decoded[] = {packed.template step<Steps>(vector)...};
    ((widened[Steps * kVectors + vector] = decoded[Steps]), ...);
  }

  GANGLION_SIMD_INLINE Floats scale(size_t half, size_t vector) const {
    return scales[half][vector];
  }
  GANGLION_SIMD_INLINE Floats anchor(size_t half, size_t vector) const {
    return Isa::addend(anchors[half][vector]);
  }
  GANGLION_SIMD_INLINE Floats offset(size_t vector) const { return offsets[vector]; }
  template <int Step>
  GANGLION_SIMD_INLINE Bytes step(size_t vector) const {
    return steps[Step * kVectors + vector];
  }
};

}  // namespace ganglion::llm::simd
