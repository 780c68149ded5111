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

// "blk.3.attn_q".
inline std::string projection_name(size_t layer, size_t projection) {
  return fmt::format("blk.{}.{}", layer, kProjectionNames[projection]);
}

}  // namespace ganglion::llm
