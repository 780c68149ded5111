#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "llm/format/metadata.h"

namespace ganglion::llm {

// How an architecture departs from llama.
struct Variant {
  bool rope_pairs_halves = false;  // Rotate element i with i + head_width / 2, not its neighbour.
  bool norms_heads = false;        // Each query and key head is normed before it is rotated.
  bool is_gemma = false;           // Embeddings are scaled up, and the gate is GELU.
  bool norms_branches = false;     // What attention and the feed-forward add is normed first.
};

// The dimensions and constants of a transformer.
struct Shape : Variant {
  static constexpr size_t kMaxHeads = 256;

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
  float attention_scale = 0;
  // These three are 0 where the model has none.
  float attention_cap = 0;
  float logit_cap = 0;
  size_t window = 0;  // How many tokens a layer of even index attends to.

  size_t window_of(size_t layer) const { return window != 0 && layer % 2 == 0 ? window : SIZE_MAX; }

  size_t query_width() const { return heads * head_width; }
  size_t kv_width() const { return kv_heads * head_width; }

  // Refuses, by name, an architecture or a feature that the engine does not run.
  static Result<Shape> from_metadata(const Metadata& metadata);
  static Status check_architecture(std::string_view name);
};

}  // namespace ganglion::llm
