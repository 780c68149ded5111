#pragma once

#include <array>

#include "base/mapped_file.h"
#include "llm/kernels/kernel_set.h"
#include "llm/transformer/projection.h"

namespace ganglion::llm {

// The activations of one batch, in one allocation.
class Workspace {
 public:
  static constexpr size_t kMaxLogitRows = 16;

  static size_t bytes_needed(const Shape& shape, size_t batch);
  Status reserve(const Shape& shape, size_t batch);

  float* hidden = nullptr;
  float* normed = nullptr;
  std::array<float*, kValue + 1> projected{};  // Queries, keys and values.
  float* branch = nullptr;  // What a stage will add to `hidden`, if that is normed first.
  float* gated = nullptr;
  float* reduced = nullptr;  // The input in each correction's low rank.
  float* codes = nullptr;
  float* scales = nullptr;
  float* group_sums = nullptr;
  float* file_rows = nullptr;  // Room for a tile's rows as the file has them.
  float* option_tile = nullptr;
  float* logits = nullptr;
  size_t logit_stride = 0;

  Input input_of(const float* values, size_t tokens, size_t columns) const {
    return {tokens, columns,   values, columns, reinterpret_cast<int16_t*>(codes),
            scales, group_sums};
  }

 private:
  size_t lay_out(const Shape& shape, size_t batch);

  PageBuffer memory_;
};

}  // namespace ganglion::llm
