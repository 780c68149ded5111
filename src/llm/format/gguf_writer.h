#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "llm/format/gguf.h"

namespace ganglion::llm {

struct TensorSource {
  std::string name;
  TensorType type = TensorType::kF32;
  size_t rows = 0;  // One row is written as a vector.
  size_t columns = 0;
  // Produces the tensor's bytes when its turn comes, so that only one is in memory at a time.
  std::function<Status(std::span<uint8_t>)> fill;
};

using ByteSink = std::function<Status(std::span<const uint8_t>)>;

// Streams a version 3 file to `sink`.
Status write_gguf(const Metadata& metadata, std::span<const TensorSource> tensors,
                  const ByteSink& sink);

}  // namespace ganglion::llm
