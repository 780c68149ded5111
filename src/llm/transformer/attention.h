#pragma once

#include <vector>

#include "base/mapped_file.h"
#include "llm/kernels/kernel_set.h"
#include "llm/shape.h"
#include "llm/thread_pool.h"

namespace ganglion::llm {

// Causal self-attention with rotary positions, over an F16 KV cache.
//
// The cache is kept as float tiles, so both products are ordinary kernel calls: keys are tiles
// whose rows are positions, and values are tiles whose columns are.
class Attention {
 public:
  // `shape` and `pool` must outlive this. `rope_divisors` may be empty.
  Attention(const Shape& shape, std::span<const float> rope_divisors, const KernelSet& kernels,
            ThreadPool& pool);
  Status reserve(size_t layers, size_t context, size_t batch);

  // Starts a batch whose first token is at `position`.
  void begin_batch(size_t position, size_t tokens);
  // Rotates one token's query and key in place, and caches its key and value. Different tokens
  // may be stored at the same time.
  void store(size_t layer, size_t token, float* query, float* key, const float* value) const;
  // Replaces the queries of `count` tokens, from the batch's `first`, with what they attend to.
  void attend(size_t layer, size_t first, size_t count, float* queries) const;

 private:
  uint16_t* keys(size_t layer, size_t kv_head) const;
  uint16_t* values(size_t layer, size_t kv_head) const;
  void rotate(size_t token, float* heads, size_t count) const;
  void weigh(float* scores, size_t from, size_t first, size_t end, size_t stride) const;
  void attend_block(size_t layer, size_t kv_head, size_t position, size_t tokens, float* queries,
                    float* scratch) const;

  const Shape& shape_;
  const KernelSet& kernels_;
  ThreadPool& pool_;
  size_t capacity_ = 0;
  size_t position_ = 0;
  size_t scratch_floats_ = 0;  // For each thread.
  PageBuffer cache_;
  PageBuffer scratch_;
  std::vector<double> frequencies_;
  std::vector<float> rotations_;  // For each token of the batch, the cosines and then the sines.
};

}  // namespace ganglion::llm
