#pragma once

#include "llm/thread_pool.h"
#include "models/shrink/edits.h"

namespace ganglion::models {

// How one tensor of the result is made from one of the source.
struct TensorRewrite {
  llm::Tensor source;
  llm::TensorType type;
  Selection rows;
  Selection columns;
  const llm::LowRank* correction = nullptr;
  std::span<const float> importance;  // Empty, or one for each of the source's columns.

  size_t row_count() const { return rows.empty() ? source.rows : rows.size(); }
  size_t column_count() const { return columns.empty() ? source.columns : columns.size(); }

  // Rows that nothing changes are copied, not rounded again. The bytes do not depend on the pool.
  Status write(std::span<uint8_t> out, llm::ThreadPool& pool) const;
};

}  // namespace ganglion::models
