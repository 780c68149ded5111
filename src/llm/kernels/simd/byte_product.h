#pragma once

// A byte tile times an Input. The Isa supplies the dot product:
//   Codes, codes_of(group)   one token's group of activations, as the multiplier wants it
//   Dot, start, finish       a running dot product, which finishes as kAnchor plus its value
//   add<Step, Bits>          adds the products of steps Step and Step + 1
//   extract, insert          move a Piece of a line into a step
//   addend(stored)           reads a value that a multiply-add will overwrite
//   kByteTokens              how many tokens' sums fit in registers
//   kJointVectors            how many vectors of rows share one reading of the activations
//   kHasLowCodes             whether it wants codes in the low bits of their bytes
//   kPanelGroups             how many groups a larger batch decodes at a time

#include "llm/kernels/simd/byte_weights.h"

namespace ganglion::llm::simd {

template <typename Isa>
struct ByteProduct {
  using Floats = typename Isa::Floats;
  using Codes = typename Isa::Codes;
  using Dot = typename Isa::Dot;
  static constexpr size_t kVectors = kTileRows / kLanes<Isa>;
  static constexpr size_t kJoint = Isa::kJointVectors;
  static constexpr size_t kBlockTokens = block_tokens(Isa::kByteTokens);
  static constexpr size_t kPanelGroups = Isa::kPanelGroups;

  template <size_t Tokens, int Step, int End, typename Group>
  GANGLION_SIMD_INLINE static void add_steps(const Group& group, size_t vector, const Codes* codes,
                                             Dot* dots) {
    typename Isa::Bytes first[kJoint];
    typename Isa::Bytes second[kJoint];
#pragma GCC unroll 2
    for (size_t i = 0; i < kJoint; ++i) {
      first[i] = group.template step<Step>(vector + i);
      second[i] = group.template step<Step + 1>(vector + i);
    }
#pragma GCC unroll 16
    for (size_t i = 0; i < Tokens * kJoint; ++i) {
      Isa::template add<Step, Group::kCodeBits>(dots[i], first[i % kJoint], second[i % kJoint],
                                                codes[i / kJoint]);
    }
    if constexpr (Step + 2 < End) add_steps<Tokens, Step + 2, End>(group, vector, codes, dots);
  }

  template <size_t Tokens, Span Part, typename Group>
  GANGLION_SIMD_INLINE static void add_span(const Group& group, size_t vector, const InputGroup* in,
                                            const Codes* codes, Floats* sums) {
    constexpr int kHalf = Part == Span::kSecondHalf ? 1 : 0;
    constexpr int kEnd = Part == Span::kFirstHalf ? kSteps / 2 : kSteps;
    Dot dots[Tokens * kJoint];
#pragma GCC unroll 16
    for (size_t i = 0; i < Tokens * kJoint; ++i) dots[i] = Isa::start(in[i / kJoint], Part);
    add_steps<Tokens, kHalf * kSteps / 2, kEnd>(group, vector, codes, dots);
#pragma GCC unroll 2
    for (size_t i = 0; i < kJoint; ++i) {
      const Floats scale = group.scale(kHalf, vector + i);
#pragma GCC unroll 16
      for (size_t token = 0; token < Tokens; ++token) {
        const Floats scaled =
            Isa::fma(Isa::finish(dots[token * kJoint + i]), scale, group.anchor(kHalf, vector + i));
        Floats& sum = sums[token * kVectors + vector + i];
        sum = Isa::fma(scaled, Isa::splat(in[token].scale), sum);
      }
    }
  }

  // Adds one group's products to `sums`. Every batch size goes through this one function, so all
  // round alike.
  template <size_t Tokens, typename Group>
  GANGLION_SIMD_INLINE static void add_group(const Group& group, const InputGroup* in,
                                             const float* in_sums, Floats* sums) {
    Codes codes[Tokens];
#pragma GCC unroll 16
    for (size_t token = 0; token < Tokens; ++token) codes[token] = Isa::codes_of(in[token]);
#pragma GCC unroll 4
    for (size_t vector = 0; vector < kVectors; vector += kJoint) {
      if constexpr (Group::kHasHalves) {
        add_span<Tokens, Span::kFirstHalf>(group, vector, in, codes, sums);
        add_span<Tokens, Span::kSecondHalf>(group, vector, in, codes, sums);
      } else {
        add_span<Tokens, Span::kWhole>(group, vector, in, codes, sums);
      }
      if constexpr (Group::kHasOffset) {
#pragma GCC unroll 16
        for (size_t i = 0; i < Tokens * kJoint; ++i) {
          Floats& sum = sums[i / kJoint * kVectors + vector + i % kJoint];
          sum = Isa::fma(group.offset(vector + i % kJoint), Isa::splat(in_sums[i / kJoint]), sum);
        }
      }
    }
  }

  template <TensorType Type>
  GANGLION_SIMD_INLINE static void write(Floats sum, size_t index, const Output& output) {
    sum *= 1 / ByteTile<Type>::kGain;
    float* out = output.values + index / kVectors * output.stride + index % kVectors * kLanes<Isa>;
    store_vector(out, output.accumulate ? load_vector<Floats>(out) + sum : sum);
  }

  // For up to `Tokens` tokens, whose sums never leave the registers.
  template <TensorType Type, size_t Tokens>
  GANGLION_SIMD __attribute__((noinline)) static void multiply_few(const uint8_t* tile,
                                                                   const Input& input,
                                                                   const Output& output) {
    if constexpr (Tokens > 1) {
      if (input.tokens < Tokens) return multiply_few<Type, Tokens - 1>(tile, input, output);
    }
    constexpr size_t kGroupBytes = ByteTile<Type>::kGroupBytes;
    Floats sums[Tokens * kVectors] = {};
    for (size_t index = 0; index < input.columns / kGroup; ++index) {
      prefetch_stream<kGroupBytes>(tile + index * kGroupBytes);
      add_group<Tokens>(PackedGroup<Isa, Type>{tile, index}, groups_of(input) + index * Tokens,
                        input.group_sums + index * Tokens, sums);
    }
#pragma GCC unroll 16
    for (size_t i = 0; i < Tokens * kVectors; ++i) write<Type>(sums[i], i, output);
  }

  // Some consecutive groups, and the weights to ask for while they are in use.
  template <typename Group>
  struct Panel {
    Group groups[kPanelGroups];
    size_t first;
    size_t count;
    const uint8_t* ahead;
    size_t lines_ahead;  // For each block of tokens: asking for all at once would stall.
  };

  // Takes `Tokens` tokens at a time from `token`, and hands what is left to the next smaller size.
  template <size_t Tokens, typename Group>
  GANGLION_SIMD __attribute__((noinline)) static void add_panel(Panel<Group>& panel,
                                                                const Input& input, size_t token,
                                                                Floats* all_sums) {
    const size_t tokens = input.tokens;
    for (; token + Tokens <= tokens; token += Tokens) {
      for (size_t line = 0; line < panel.lines_ahead; ++line, panel.ahead += kLineBytes) {
        prefetch(panel.ahead);
      }
      Floats sums[Tokens * kVectors];
#pragma GCC unroll 16
      for (size_t i = 0; i < Tokens * kVectors; ++i) sums[i] = all_sums[token * kVectors + i];
      const InputGroup* in = groups_of(input) + panel.first * tokens + token;
      const float* in_sums = input.group_sums + panel.first * tokens + token;
#pragma GCC unroll 1
      for (size_t index = 0; index < panel.count; ++index, in += tokens, in_sums += tokens) {
        add_group<Tokens>(panel.groups[index], in, in_sums, sums);
      }
#pragma GCC unroll 16
      for (size_t i = 0; i < Tokens * kVectors; ++i) all_sums[token * kVectors + i] = sums[i];
    }
    if constexpr (Tokens > 1) {
      if (token < tokens) add_panel<Tokens - 1>(panel, input, token, all_sums);
    }
  }

  template <TensorType Type>
  GANGLION_SIMD static void multiply_many(const uint8_t* tile, const Input& input,
                                          const Output& output) {
    using Packed = PackedGroup<Isa, Type>;
    constexpr size_t kGroupBytes = ByteTile<Type>::kGroupBytes;
    Floats sums[kMaxInputTokens * kVectors];
    std::memset(sums, 0, input.tokens * kVectors * sizeof(Floats));
    Panel<DecodedGroup<Isa, Packed::kHasOffset, Packed::kHasHalves, Packed::kCodeBits>> panel;
    panel.lines_ahead =
        divide_up(kPanelGroups * kGroupBytes, kLineBytes * divide_up(input.tokens, kBlockTokens));
    const size_t groups = input.columns / kGroup;
    for (panel.first = 0; panel.first < groups; panel.first += kPanelGroups) {
      panel.count = std::min(kPanelGroups, groups - panel.first);
      panel.ahead = tile + panel.first * kGroupBytes + kPrefetchBytes;
      for (size_t index = 0; index < panel.count; ++index) {
        panel.groups[index].decode(Packed{tile, panel.first + index});
      }
      add_panel<kBlockTokens>(panel, input, 0, sums);
    }
    for (size_t i = 0; i < input.tokens * kVectors; ++i) write<Type>(sums[i], i, output);
  }

  template <TensorType Type>
  static void multiply_as(const uint8_t* tile, const Input& input, const Output& output) {
    if (input.tokens > kBlockTokens) return multiply_many<Type>(tile, input, output);
    multiply_few<Type, kBlockTokens>(tile, input, output);
  }

  static void multiply(TensorType type, const uint8_t* tile, const Input& input,
                       const Output& output) {
    visit_quantized(type, [&](auto tag) { multiply_as<tag()>(tile, input, output); });
  }
};

}  // namespace ganglion::llm::simd
