#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "llm/shape.h"

namespace ganglion::llm {

// The matrices of one layer. Those that read the same input are adjacent.
enum Projection : uint8_t { kQuery, kKey, kValue, kOutput, kGate, kUp, kDown, kProjections };

constexpr std::array<std::string_view, kProjections> kProjectionNames{
    "attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"};

inline size_t input_width(const Shape& shape, size_t projection) {
  if (projection == kOutput) return shape.query_width();
  return projection == kDown ? shape.ffn_width : shape.width;
}

inline size_t output_width(const Shape& shape, size_t projection) {
  if (projection == kQuery) return shape.query_width();
  if (projection == kKey || projection == kValue) return shape.kv_width();
  return projection == kGate || projection == kUp ? shape.ffn_width : shape.width;
}

// The norms of one layer.
enum Norm : uint8_t {
  kBeforeAttention,
  kBeforeFfn,
  kOnQueries,
  kOnKeys,
  kAfterAttention,
  kAfterFfn,
  kNorms
};

// 0 if the architecture lacks the norm.
inline size_t norm_width(const Shape& shape, size_t norm) {
  if (norm >= kAfterAttention) return shape.norms_branches ? shape.width : 0;
  if (norm >= kOnQueries) return shape.norms_heads ? shape.head_width : 0;
  return shape.width;
}

// "blk.3.attn_norm.weight".
inline std::string norm_name(size_t layer, size_t norm) {
  constexpr std::array<std::string_view, kNorms> kNames{"attn_norm",           "ffn_norm",
                                                        "attn_q_norm",         "attn_k_norm",
                                                        "post_attention_norm", "post_ffw_norm"};
  return fmt::format("blk.{}.{}.weight", layer, kNames[norm]);
}

// Llama 3's RoPE scaling: what each pair's frequency is divided by.
constexpr const char* kRopeDivisors = "rope_freqs.weight";

// "blk.3.attn_q".
inline std::string projection_name(size_t layer, size_t projection) {
  return fmt::format("blk.{}.{}", layer, kProjectionNames[projection]);
}

}  // namespace ganglion::llm
