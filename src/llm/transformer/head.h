#pragma once

#include "llm/logits.h"
#include "llm/transformer/weights.h"
#include "llm/transformer/workspace.h"

namespace ganglion::llm {

// The output norm and head. A row is the index of one of the last batch's wanted tokens.
class Head {
 public:
  static constexpr size_t kShortlist = 48;

  // All must outlive this. With `uses_shortlist`, a 4-bit copy of the head gives the logits, and
  // only the kShortlist largest are then made exact.
  Head(const Shape& shape, const Weights& weights, const Workspace& workspace, ThreadPool& pool,
       bool uses_shortlist);

  const Matrix& packed() const;
  // For up to Workspace::kMaxLogitRows rows, in one pass over the head.
  void compute_logits(std::span<const size_t> rows);
  // By the row's index in `rows` above.
  std::span<const float> logits(size_t index) const {
    return {workspace_.logits + index * workspace_.logit_stride, shape_.vocabulary};
  }
  // Writes the exact logits of `options` alone. Leaves logits() as they are.
  void score(size_t row, std::span<const Token> options, float* out) const;
  // What the head would read. Valid until the next call.
  std::span<const float> state(size_t row) const;

 private:
  Input input_of(std::span<const size_t> rows, TensorType type) const;
  void cap(float* tile) const;
  void refine(size_t row, float* logits);

  const Shape& shape_;
  const Weights& weights_;
  const KernelSet& kernels_;
  const Workspace& workspace_;
  ThreadPool& pool_;
  bool uses_shortlist_;
  std::vector<Token> shortlist_;
};

}  // namespace ganglion::llm
