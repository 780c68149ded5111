#pragma once

// One head's keys and values for 64 positions, and what the kernels need to attend to them.
//
// Keys come first, then values. Each is a run of strips, and a strip is a run of columns of 32
// elements: 32 positions of one dimension for keys, and 32 dimensions of one position for values.
// Both products then stream a strip through the same loop. In the 8-bit form each half ends in its
// scales, one for each 32 dimensions of each position.

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace ganglion::llm {

constexpr size_t kPageTokens = 64;
constexpr size_t kStripLanes = 32;

struct PageLayout {
  size_t width = 0;  // A head's, rounded up to whole strips.
  bool has_bytes = false;

  // These two count elements from the start of their half.
  size_t key(size_t position, size_t dimension) const {
    return (position / kStripLanes * width + dimension) * kStripLanes + position % kStripLanes;
  }
  static size_t value(size_t position, size_t dimension) {
    return (dimension / kStripLanes * kPageTokens + position) * kStripLanes +
           dimension % kStripLanes;
  }
  // These count bytes.
  size_t element() const { return has_bytes ? 1 : 2; }
  size_t scale(size_t position, size_t dimension) const {
    return width * kPageTokens + (dimension / kStripLanes * kPageTokens + position) * sizeof(float);
  }
  size_t half() const { return has_bytes ? scale(0, width) : 2 * width * kPageTokens; }
  size_t bytes() const { return 2 * half(); }
};

// One query's softmax over the positions so far. Weights are relative to `largest`.
struct SoftmaxSum {
  float largest = -1e30F;
  float total = 0;
};

// The positions [first, end) of a sequence.
struct Visible {
  size_t first = 0;
  size_t end = 0;
};

// Queries that share a head of the cache. Rows of floats are PageLayout::width apart.
struct Queries {
  size_t rows = 0;
  const float* values = nullptr;
  const Visible* visible = nullptr;  // For each row. Neither bound ever falls from row to row.
  float scale = 1;
  float cap = 0;  // As in KernelSet::soft_cap, or 0 for none.
  SoftmaxSum* sums = nullptr;
  float* weighted = nullptr;  // For each row, the values times their weights.
  float* scores = nullptr;    // Scratch: kPageTokens for each row.
};

struct Page {
  PageLayout layout;
  const uint8_t* bytes = nullptr;
  size_t position = 0;            // Of its first token.
  const uint8_t* next = nullptr;  // The page to prefetch.

  // The nearest place on this page, or its end.
  size_t offset_of(size_t at) const {
    return std::clamp(at, position, position + kPageTokens) - position;
  }
};

}  // namespace ganglion::llm
