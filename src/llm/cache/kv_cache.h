#pragma once

#include "base/mapped_file.h"
#include "llm/cache/prefix_tree.h"
#include "llm/kernels/kernel_set.h"
#include "llm/shape.h"

namespace ganglion::llm {

// The memory of the keys and values. A block is a page for each head of each layer, and lies in
// one piece, so that memory is touched only as blocks come into use.
class KvCache {
 public:
  KvCache(const Shape& shape, size_t layers, bool has_bytes, const KernelSet& kernels);
  Status reserve(size_t blocks);

  const PageLayout& layout() const { return layout_; }
  size_t block_bytes() const { return layers_ * heads_ * layout_.bytes(); }
  uint8_t* page(Block block, size_t layer, size_t head) const {
    return memory_.data() + block * block_bytes() + (layer * heads_ + head) * layout_.bytes();
  }
  // Different places may be stored at the same time.
  void store(uint8_t* page, size_t offset, const float* key, const float* value) const;
  void copy(Block from, Block to) const;

 private:
  const KernelSet& kernels_;
  size_t layers_;
  size_t heads_;
  size_t head_width_;
  PageLayout layout_;
  PageBuffer memory_;
};

}  // namespace ganglion::llm
