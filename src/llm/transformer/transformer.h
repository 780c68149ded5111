#pragma once

#include "llm/adapter.h"
#include "llm/observer.h"
#include "llm/transformer/attention.h"
#include "llm/transformer/rotary.h"
#include "llm/transformer/weights.h"
#include "llm/transformer/workspace.h"

namespace ganglion::llm {

// The pass of one batch through the layers. Trusts its arguments: Runner checks them. Allocates
// nothing after reserve().
class Transformer {
 public:
  // All must outlive this. `adapter` may be null.
  Transformer(const Model& model, const Adapter* adapter, const KvCache& cache,
              const Workspace& workspace, ThreadPool& pool, size_t batch);
  Status reserve(size_t context) { return attention_.reserve(context, batch_); }
  void pack_weights();

  // Every token enters the KV cache. The wanted ones end up, in order, as the first rows of
  // Workspace::hidden. With an `observer`, all must be wanted.
  void forward(std::span<const Run> runs, Observer* observer = nullptr);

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
  // Where a token of the batch goes in the cache.
  struct Slot {
    Block block;
    size_t offset;
  };

  float* reduced(size_t projection) const;
  void prepare(const Stage& stage, const std::vector<float>* norm);
  void multiply(const Stage& stage, size_t projection, size_t tile, const Output& output) const;
  void add_to_hidden(const Stage& stage);
  void embed(std::span<const Run> runs);
  void norm_in_place(float* values, size_t count, const std::vector<float>& norm) const;
  void cache_head(size_t index, const Layer& layer, size_t token, size_t head) const;
  void project_and_cache(size_t index, const Layer& layer, size_t tokens);
  size_t keep_wanted(std::span<const Run> runs);
  void feed_forward(size_t index, const Layer& layer, size_t tokens);

  const Shape& shape_;
  const Weights& weights_;
  const KernelSet& kernels_;
  const KvCache& cache_;
  const Workspace& work_;
  ThreadPool& pool_;
  size_t batch_;
  std::vector<Corrections> corrections_;  // One for each layer that is run.
  std::vector<Slot> slots_;
  Rotary rotary_;
  Attention attention_;
};

}  // namespace ganglion::llm
