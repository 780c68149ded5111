#pragma once

// Activations as bytes, with a scale for each group of 32.

#include <algorithm>

#include "llm/format/blocks.h"
#include "llm/kernels/kernel_set.h"
#include "llm/kernels/simd/lanes.h"

namespace ganglion::llm::simd {

// Adding an integer n to this float's bits gives the float kAnchor + n, if |n| < 2^22. Dot products
// start from it, so they need no conversion.
constexpr float kAnchor = 0x1.8p23F;
constexpr int32_t kAnchorBits = std::bit_cast<int32_t>(kAnchor);

// The steps of a group that share a weight scale.
enum class Span : uint8_t { kFirstHalf, kSecondHalf, kWhole };

// Input::codes holds these group by group, so that a group's tokens are adjacent.
struct alignas(16) InputGroup {
  std::array<int8_t, kGroup> codes;
  float scale;
  // For unsigned weights: what each Span's dot product starts from, to cancel their bias.
  std::array<int32_t, 3> starts;
};
static_assert(sizeof(InputGroup) <= kGroup * sizeof(*Input::codes));

inline InputGroup* groups_of(const Input& input) {
  return reinterpret_cast<InputGroup*>(input.codes);
}

template <typename Isa>
GANGLION_SIMD void quantize_to_bytes(const Input& input, size_t token) {
  using Floats = typename Isa::Floats;
  using Ints = typename Isa::Ints;
  constexpr size_t kVectors = kGroup / kLanes<Isa>;
  const float* values = input.values + token * input.stride;
  for (size_t index = 0; index < input.columns / kGroup; ++index, values += kGroup) {
    // Compared as integers, a NaN is the largest magnitude, so it reaches the output.
    Ints most{};
    for (size_t i = 0; i < kVectors; ++i) {
      const Ints magnitudes = load_vector<Ints>(values + i * kLanes<Isa>) & INT32_MAX;
      most = magnitudes > most ? magnitudes : most;
    }
    const auto largest = std::bit_cast<float>(Isa::max_of(most));
    const float inverse = 127 / std::max(largest, 1e-30F);
    const size_t slot = index * input.tokens + token;
    InputGroup& group = groups_of(input)[slot];
    int32_t sums[2];
    for (size_t half = 0; half < 2; ++half) {
      Ints codes[kVectors / 2];
      for (size_t i = 0; i < kVectors / 2; ++i) {
        codes[i] = Isa::round(load_vector<Floats>(values + 16 * half + i * kLanes<Isa>) * inverse);
      }
      const auto bytes = Isa::to_bytes(codes);
      store_vector(&group.codes[16 * half], bytes);
      sums[half] = Isa::sum_of_bytes(bytes);
    }
    const int32_t sum = sums[0] + sums[1];
    group.scale = largest / 127;
    group.starts = {kAnchorBits - 128 * sums[0], kAnchorBits - 128 * sums[1],
                    kAnchorBits - 128 * sum};
    input.group_sums[slot] = group.scale * static_cast<float>(sum);
  }
}

}  // namespace ganglion::llm::simd
