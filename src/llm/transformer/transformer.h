#pragma once

#include "llm/adapter.h"
#include "llm/observer.h"
#include "llm/transformer/attention.h"
#include "llm/transformer/weights.h"

namespace ganglion::llm {

// The forward pass for one sequence. Trusts its arguments: Session checks them. Allocates nothing
// after reserve().
class Transformer {
 public:
  static constexpr size_t kMaxLogitRows = 16;

  // All three must outlive this. `adapter` may be null.
  Transformer(const Model& model, const Adapter* adapter, ThreadPool& pool);
  Status reserve(size_t context, size_t batch);
  void pack_weights(bool with_head);

  // Runs one batch, whose first token is at `position`. Every token enters the KV cache, but only
  // the last `wanted` go all the way through the final layer. With an `observer`, all are wanted.
  void forward(std::span<const Token> tokens, size_t position, size_t wanted,
               Observer* observer = nullptr);

  // Computes all logits for `count` of the batch's wanted tokens, starting at `first`.
  void compute_logits(size_t first, size_t count);
  std::span<const float> logits(size_t row) const {
    return {logits_ + row * logit_stride_, shape_.vocabulary};
  }

  // Writes to `out` the logits of `options` alone, after one wanted token.
  void score(size_t token, std::span<const Token> options, float* out);

 private:
  using Corrections = std::array<const LowRank*, kProjections>;

  // Projections [first, last] of one layer, which all read `input`.
  struct Stage {
    const Layer& layer;
    const Corrections& corrections;
    size_t first;
    size_t last;
    Input input;
  };

  Input input_of(const float* values, size_t tokens, size_t columns) const;
  float* reduced(size_t projection) const;
  void prepare(const Stage& stage, const float* hidden, const std::vector<float>* norm);
  void multiply(const Stage& stage, size_t projection, size_t tile, const Output& output) const;
  void add_to_hidden(const Stage& stage, float* hidden);
  void embed(std::span<const Token> tokens);
  void norm_in_place(float* values, size_t count, const std::vector<float>& norm) const;
  void cap_logits(float* tile) const;
  void project_and_cache(size_t index, const Layer& layer, size_t tokens);
  void feed_forward(size_t index, const Layer& layer, float* hidden, size_t tokens);
  Input head_input(size_t first, size_t count);

  const Shape& shape_;
  const Weights& weights_;
  const KernelSet& kernels_;
  ThreadPool& pool_;
  std::vector<Corrections> corrections_;  // One for each layer that is run.
  Attention attention_;
  size_t batch_ = 0;
  size_t logit_stride_;

  PageBuffer buffers_;  // Holds everything below.
  float* hidden_ = nullptr;
  float* normed_ = nullptr;
  std::array<float*, kValue + 1> projected_{};  // Queries, keys and values.
  float* branch_ = nullptr;  // What a stage will add to `hidden_`, if that is normed first.
  float* gated_ = nullptr;
  float* reduced_ = nullptr;  // The input in each correction's low rank.
  float* codes_ = nullptr;
  float* scales_ = nullptr;
  float* group_sums_ = nullptr;
  float* option_tile_ = nullptr;
  float* logits_ = nullptr;
};

}  // namespace ganglion::llm
