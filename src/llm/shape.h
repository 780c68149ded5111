#pragma once

#include <cstddef>
#include <string>

#include "llm/format/metadata.h"

namespace ganglion::llm {

// The dimensions and constants of a transformer.
struct Shape {
  std::string architecture;
  size_t layers = 0;
  size_t width = 0;
  size_t ffn_width = 0;
  size_t heads = 0;
  size_t kv_heads = 0;
  size_t head_width = 0;
  size_t vocabulary = 0;
  size_t max_context = 0;  // The length that the model was trained for.
  float norm_epsilon = 0;
  float rope_base = 0;
  bool rope_pairs_halves = false;  // Rotate element i with i + head_width / 2, not its neighbour.

  size_t query_width() const { return heads * head_width; }
  size_t kv_width() const { return kv_heads * head_width; }

  // Refuses, by name, an architecture or a feature that the engine does not run.
  static Result<Shape> from_metadata(const Metadata& metadata);
  static Status check_architecture(std::string_view name);
};

}  // namespace ganglion::llm
