#pragma once

// The layout of a quantized tile in the sets that multiply bytes.
//
// A group of 32 columns is 8 steps. A step is 64 bytes: 4 columns of each of the 16 rows, which is
// what one 32-bit lane of a dot-product instruction sums. Every type decodes to bytes with the code
// in their top bits, so one kernel serves them all.
//
// A group of b-bit codes is stored as b lines of 64 bytes. The top b bits of line s are step s, and
// the bits left below them, taken line by line, make up the other steps.

#include <algorithm>

#include "llm/format/blocks.h"
#include "llm/kernels/kernel_set.h"

namespace ganglion::llm::simd {

constexpr int kSteps = 8;
constexpr size_t kStepColumns = kGroup / kSteps;
constexpr size_t kLineBytes = kTileRows * kStepColumns;

// The bits of a step that one line holds: (line << shift) & mask. A negative shift is to the right.
struct Piece {
  int shift = 0;
  uint8_t mask = 0;

  constexpr Piece lowered(int bits) const {
    return {shift - bits, static_cast<uint8_t>(mask >> bits)};
  }
};

constexpr Piece piece_of(int bits, int step, int line) {
  const int spare = 8 - bits;
  if (step < bits) return {0, static_cast<uint8_t>(step == line ? 0xff << spare : 0)};
  // Positions in the run of all the lines' spare bits.
  const int start = (step - bits) * bits;
  const int low = std::max(start, line * spare);
  const int high = std::min(start + bits, (line + 1) * spare);
  if (low >= high) return {};
  return {spare + line * spare - start,
          static_cast<uint8_t>(((1 << (high - low)) - 1) << (spare + low - start))};
}

// Offsets in bytes. A block is a header and then its groups' lines, which stay aligned. The header
// is two lots of 16 F16 values: the scales of two groups, or else the block's scales
// and minimum scales. In the K types two lots of 16 factors for each group follow.
template <TensorType Type>
struct ByteTile {
  static constexpr int kBits = info(Type).code_bits;
  // A code in the top bits of a byte is this many times too large, and so are the sums.
  static constexpr float kGain = 1 << (8 - kBits);
  static constexpr bool kHasFactors = info(Type).block_values > kGroup;
  static constexpr size_t kGroups = kHasFactors ? 8 : info(Type).has_minimum ? 1 : 2;
  static constexpr size_t kHeaderBytes = kLineBytes + (kHasFactors ? kGroups * 2 * kTileRows : 0);
  static constexpr size_t kCodeBytes = kBits * kLineBytes;
  static constexpr size_t kBlockBytes = kHeaderBytes + kGroups * kCodeBytes;
  static constexpr size_t kGroupBytes = kBlockBytes / kGroups;  // With a share of the header.

  static constexpr size_t block(size_t group) { return group / kGroups * kBlockBytes; }
  static constexpr size_t scales(size_t group) {
    return block(group) + (kHasFactors ? 0 : group % kGroups * 2 * kTileRows);
  }
  static constexpr size_t min_scales(size_t group) { return block(group) + 2 * kTileRows; }
  static constexpr size_t factors(size_t group, size_t which) {
    return block(group) + kLineBytes + (group % kGroups * 2 + which) * kTileRows;
  }
  static constexpr size_t codes(size_t group) {
    return block(group) + kHeaderBytes + group % kGroups * kCodeBytes;
  }
};

size_t byte_tile_bytes(TensorType type, size_t columns);
void pack_signed_bytes(TensorType type, const TileRows& rows, size_t columns, uint8_t* tile);
// Steps decode to 128 more than their value.
void pack_unsigned_bytes(TensorType type, const TileRows& rows, size_t columns, uint8_t* tile);

}  // namespace ganglion::llm::simd
