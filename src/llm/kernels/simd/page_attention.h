#pragma once

// KernelSet::attend. Each row is summed by itself in a fixed order, and a hidden position weighs
// exactly 0, so a row's result does not depend on the rows beside it.

#include "llm/kernels/simd/element_wise.h"

namespace ganglion::llm::simd {

template <typename Isa>
struct PageAttention {
  using Floats = typename Isa::Floats;
  using Elements = ElementWise<Isa>;
  static constexpr size_t kWidth = kLanes<Isa>;
  // At least two vectors, or a few rows would leave the multipliers waiting for their own results.
  static constexpr size_t kVectors = std::max<size_t>(kTileRows / kWidth, 2);
  static constexpr size_t kRows = block_tokens(std::min<size_t>(Isa::kFloatTokens, 8));

  enum class Cells : uint8_t { kHalves, kKeyBytes, kValueBytes };

  // Some lanes of one strip, the rows to multiply them by, and where the sums are.
  struct Product {
    const uint8_t* cells;
    const uint8_t* scales;
    const uint8_t* ahead;
    size_t columns;
    const float* in;
    size_t in_stride;
    float* out;
    size_t out_stride;
    bool accumulate;
  };

  template <Cells Kind>
  GANGLION_SIMD_INLINE static Floats read(const uint8_t* cells, const uint8_t* scales,
                                          size_t column, size_t lane) {
    const size_t cell = column * kStripLanes + lane;
    if constexpr (Kind == Cells::kHalves) {
      return Isa::load_halves(cells + 2 * cell);
    } else if constexpr (Kind == Cells::kKeyBytes) {
      const size_t scale = column / kStripLanes * kPageTokens + lane;
      return Isa::load_factors(cells + cell) * load_vector<Floats>(scales + sizeof(float) * scale);
    } else {
      return Isa::load_factors(cells + cell) * load<float>(scales + sizeof(float) * column);
    }
  }

  // Takes `Rows` rows at a time from `first`, and hands what is left to the next smaller size.
  template <Cells Kind, size_t Rows>
  GANGLION_SIMD __attribute__((noinline)) static void multiply(const Product& given, size_t first,
                                                               size_t rows) {
    constexpr size_t kColumnBytes = kStripLanes * (Kind == Cells::kHalves ? 2 : 1);
    const Product product = given;
    for (; first + Rows <= rows; first += Rows) {
      const float* in = product.in + first * product.in_stride;
      float* out = product.out + first * product.out_stride;
      Floats sums[Rows * kVectors];
#pragma GCC unroll 32
      for (size_t i = 0; i < Rows * kVectors; ++i) {
        const float* before = out + i / kVectors * product.out_stride + i % kVectors * kWidth;
        sums[i] = product.accumulate ? load_vector<Floats>(before) : Floats{};
      }
      for (size_t column = 0; column < product.columns; ++column) {
        prefetch(product.ahead + column * kColumnBytes);
        Floats cells[kVectors];
#pragma GCC unroll 4
        for (size_t i = 0; i < kVectors; ++i)
          cells[i] = read<Kind>(product.cells, product.scales, column, i * kWidth);
#pragma GCC unroll 32
        for (size_t i = 0; i < Rows * kVectors; ++i) {
          const Floats factor = Isa::splat(in[i / kVectors * product.in_stride + column]);
          sums[i] = Isa::fma(cells[i % kVectors], factor, sums[i]);
        }
      }
#pragma GCC unroll 32
      for (size_t i = 0; i < Rows * kVectors; ++i)
        store_vector(out + i / kVectors * product.out_stride + i % kVectors * kWidth, sums[i]);
    }
    if constexpr (Rows > 1) {
      if (first < rows) multiply<Kind, Rows - 1>(given, first, rows);
    }
  }

  // Turns one row's scores into weights, and rescales its sums if the largest score has grown.
  GANGLION_SIMD_INLINE static void weigh(const Page& page, const Queries& queries, size_t row) {
    float* scores = queries.scores + row * kPageTokens;
    const size_t first = page.offset_of(queries.visible[row].first);
    const size_t end = page.offset_of(queries.visible[row].end);
    const auto hide = [&](float with) {
      std::fill(scores, scores + first, with);
      std::fill(scores + end, scores + kPageTokens, with);
    };
    if (first == end) return hide(0);
    if (queries.cap != 0) Elements::soft_cap(scores, kPageTokens, queries.scale, queries.cap);
    const float scale = queries.cap != 0 ? 1 : queries.scale;
    hide(-INFINITY);
    Floats most = Elements::at(scores);
    for (size_t i = kWidth; i < kPageTokens; i += kWidth)
      most = Isa::max(most, Elements::at(scores + i));
    SoftmaxSum& sum = queries.sums[row];
    if (const float largest = Isa::max_of(most) * scale; largest > sum.largest) {
      const Floats shrink = Elements::exponential(Isa::splat(sum.largest - largest));
      float* weighted = queries.weighted + row * page.layout.width;
      for (size_t i = 0; i < page.layout.width; i += kWidth)
        store_vector(weighted + i, Elements::at(weighted + i) * shrink);
      sum = {largest, sum.total * shrink[0]};
    }
    const float largest = sum.largest;
    for (size_t i = 0; i < kPageTokens; i += kWidth)
      store_vector(scores + i, Elements::exponential(Elements::at(scores + i) * scale - largest));
    hide(0);
    Floats total = Elements::at(scores);
    for (size_t i = kWidth; i < kPageTokens; i += kWidth) total += Elements::at(scores + i);
    sum.total += Isa::sum_of(total);
  }

  GANGLION_SIMD static void attend(const Page& page, const Queries& queries) {
    const PageLayout& layout = page.layout;
    const size_t seen = page.offset_of(queries.visible[queries.rows - 1].end);
    const uint8_t* values = page.bytes + layout.half();
    const auto score =
        layout.has_bytes ? multiply<Cells::kKeyBytes, kRows> : multiply<Cells::kHalves, kRows>;
    for (size_t position = 0; position < seen; position += kVectors * kWidth) {
      const size_t start = layout.key(position, 0) * layout.element();
      score(
          {page.bytes + start, page.bytes + layout.scale(position, 0), values + start, layout.width,
           queries.values, layout.width, queries.scores + position, kPageTokens, false},
          0, queries.rows);
    }
    for (size_t row = 0; row < queries.rows; ++row) weigh(page, queries, row);
    const auto add =
        layout.has_bytes ? multiply<Cells::kValueBytes, kRows> : multiply<Cells::kHalves, kRows>;
    for (size_t dimension = 0; dimension < layout.width; dimension += kVectors * kWidth) {
      const size_t start = PageLayout::value(0, dimension) * layout.element();
      add({values + start, values + layout.scale(0, dimension), page.next + start, seen,
           queries.scores, kPageTokens, queries.weighted + dimension, layout.width, true},
          0, queries.rows);
    }
  }
};

}  // namespace ganglion::llm::simd
