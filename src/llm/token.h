#pragma once

#include <cstdint>
#include <span>

namespace ganglion::llm {

// An index into a model's vocabulary.
using Token = int32_t;

// How many tokens both start with.
inline size_t common_prefix(std::span<const Token> a, std::span<const Token> b) {
  size_t length = 0;
  while (length < a.size() && length < b.size() && a[length] == b[length]) ++length;
  return length;
}

}  // namespace ganglion::llm
