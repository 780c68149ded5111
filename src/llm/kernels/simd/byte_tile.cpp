#include "llm/kernels/simd/byte_tile.h"

namespace ganglion::llm::simd {
namespace {

using Line = std::array<uint8_t, kLineBytes>;

template <int Bits>
void write_lines(const std::array<Line, kSteps>& steps, uint8_t bias, uint8_t* out) {
  static constexpr auto kPieces = [] {
    std::array<Piece, size_t{Bits} * kSteps> pieces;
    for (int i = 0; i < Bits * kSteps; ++i) pieces[i] = piece_of(Bits, i % kSteps, i / kSteps);
    return pieces;
  }();
#pragma GCC unroll 8
  for (int line = 0; line < Bits; ++line) {
    Line bytes{};
#pragma GCC unroll 8
    for (int step = 0; step < kSteps; ++step) {
      const Piece piece = kPieces[line * kSteps + step];
      if (piece.mask == 0) continue;
      for (size_t i = 0; i < kLineBytes; ++i) {
        const uint8_t bits = ((steps[step][i] << (8 - Bits)) ^ bias) & piece.mask;
        bytes[i] |= piece.shift >= 0 ? bits >> piece.shift : bits << -piece.shift;
      }
    }
    store(out + line * kLineBytes, bytes);
  }
}

template <TensorType Type>
void pack(const TileRows& rows, size_t groups, uint8_t bias, uint8_t* tile) {
  using Tile = ByteTile<Type>;
  for (size_t group = 0; group < groups; ++group) {
    std::array<Line, kSteps> steps;
    for (size_t row = 0; row < kTileRows; ++row) {
      const StoredGroup stored = read_group<Type>(rows[row], group);
      for (size_t step = 0; step < kSteps; ++step) {
        std::memcpy(&steps[step][row * kStepColumns], &stored.codes[step * kStepColumns],
                    kStepColumns);
      }
      store(tile + Tile::scales(group) + 2 * row, stored.scale);
      if constexpr (info(Type).has_minimum) {
        store(tile + Tile::min_scales(group) + 2 * row, stored.min_scale);
      }
      if constexpr (Tile::kHasFactors) {
        store(tile + Tile::factors(group, 0) + row, stored.factors[0]);
        store(tile + Tile::factors(group, 1) + row, stored.factors[1]);
      }
    }
    write_lines<Tile::kBits>(steps, bias, tile + Tile::codes(group));
  }
}

}  // namespace

size_t byte_tile_bytes(TensorType type, size_t columns) {
  return visit_quantized(type, [&](auto tag) {
    return ByteTile<tag()>::codes(columns / kGroup - 1) + ByteTile<tag()>::kCodeBytes;
  });
}

void pack_signed_bytes(TensorType type, const TileRows& rows, size_t columns, uint8_t* tile) {
  visit_quantized(type, [&](auto tag) { pack<tag()>(rows, columns / kGroup, 0, tile); });
}

void pack_unsigned_bytes(TensorType type, const TileRows& rows, size_t columns, uint8_t* tile) {
  visit_quantized(type, [&](auto tag) { pack<tag()>(rows, columns / kGroup, 0x80, tile); });
}

}  // namespace ganglion::llm::simd
