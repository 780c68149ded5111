#include "llm/transformer/workspace.h"

#include <algorithm>

#include "llm/adapter.h"
#include "llm/format/blocks.h"

namespace ganglion::llm {

// Returns the size in bytes, and sets the pointers if there is memory.
size_t Workspace::lay_out(const Shape& shape, size_t batch) {
  logit_stride = round_up(shape.vocabulary, kTileRows);
  const size_t widest = std::max({shape.width, shape.query_width(), shape.ffn_width});
  const std::initializer_list<std::pair<float**, size_t>> parts{
      {&hidden, batch * shape.width},
      {&normed, batch * shape.width},
      {&projected[kQuery], batch * shape.query_width()},
      {&projected[kKey], batch * shape.kv_width()},
      {&projected[kValue], batch * shape.kv_width()},
      {&branch, shape.norms_branches ? batch * shape.width : 0},
      {&gated, batch * shape.ffn_width},
      {&reduced, batch * Adapter::kMaxRank * kProjections},
      {&codes, batch * widest},
      {&scales, batch},
      {&group_sums, batch * widest / kGroup},
      {&file_rows, kTileRows * shape.width},
      {&option_tile, kTileRows * shape.width},
      {&logits, kMaxLogitRows * logit_stride},
  };
  constexpr size_t kLineFloats = 16;
  size_t floats = 0;
  for (const auto& [pointer, size] : parts) {
    if (memory_.data() != nullptr) *pointer = memory_.data<float>() + floats;
    floats += round_up(size, kLineFloats);
  }
  return floats * sizeof(float);
}

size_t Workspace::bytes_needed(const Shape& shape, size_t batch) {
  return Workspace().lay_out(shape, batch);
}

Status Workspace::reserve(const Shape& shape, size_t batch) {
  GANGLION_ASSIGN(memory_,
                  PageBuffer::allocate(bytes_needed(shape, batch), PageBuffer::Pages::kHuge));
  lay_out(shape, batch);
  return {};
}

}  // namespace ganglion::llm
