#pragma once

#include <vector>

#include "llm/cache/kv_cache.h"
#include "llm/thread_pool.h"
#include "llm/transformer/run.h"

namespace ganglion::llm {

// Causal self-attention over the pages of a KV cache.
//
// A sequence is cut at fixed positions into segments. Each is attended to by itself, and they are
// merged in order, so a few tokens can spread a long context over many threads and still get the
// same bits as in a long batch.
class Attention {
 public:
  // All must outlive this.
  Attention(const Shape& shape, const KvCache& cache, const KernelSet& kernels, ThreadPool& pool);
  Status reserve(size_t context, size_t batch);

  // Chooses the queries: every token of the runs, or only the wanted ones.
  void plan(std::span<const Run> runs, bool only_wanted);
  // Replaces those queries, which lie one after another, with what they attend to.
  void attend(size_t layer, float* queries) const;

 private:
  // Tokens that share one pass over a head's pages.
  struct Group {
    std::span<const Block> blocks;
    size_t position;
    size_t tokens;
    size_t first_query;
    size_t first_segment;  // Counting those of all groups before it.
  };
  // The attention of a group's rows to some of their positions.
  struct Partial {
    float* weighted;
    SoftmaxSum* sums;
  };
  // One group and one head of the cache.
  struct Pass {
    size_t layer;
    const Group& group;
    size_t head;
    float* queries;
  };

  static size_t segments_of(const Group& group);
  size_t partial_floats() const;
  Partial partial_at(float* memory, size_t index) const;
  Partial spread_partial(const Group& group, size_t head, size_t segment) const;
  float* scratch_of(size_t thread) const;
  float* query_of(const Pass& pass, size_t row) const;
  void attend_segment(const Pass& pass, size_t segment, Partial into, float* scratch) const;
  void merge(Partial into, Partial from, size_t rows) const;
  void write(const Pass& pass, Partial whole) const;
  void attend_whole(size_t layer, float* queries) const;
  void attend_spread(size_t layer, float* queries) const;

  const Shape& shape_;
  const KvCache& cache_;
  const KernelSet& kernels_;
  ThreadPool& pool_;
  size_t sharers_;       // Query heads for each head of the cache.
  size_t group_tokens_;  // At most.
  size_t group_rows_;    // At most, in this plan.
  size_t scratch_floats_ = 0;
  size_t segments_ = 0;  // Of all groups.
  bool is_spread_ = false;
  std::vector<Group> groups_;
  PageBuffer scratch_;
  PageBuffer spread_;
};

}  // namespace ganglion::llm
