#pragma once

// What the templates in this folder share. Each is written over an `Isa`: a struct of one
// instruction set's vector types (Floats, Ints) and of the operations that C++ has no operator for.
//
// Include the instruction set's header first. It defines GANGLION_SIMD as its target attribute:
// marking functions, not files, keeps its instructions out of inline code that other files share.

#include <cstddef>
#include <cstdint>
#include <cstring>

#define GANGLION_SIMD_INLINE GANGLION_SIMD __attribute__((always_inline)) inline

namespace ganglion::llm::simd {

// Each block size up to the largest is compiled separately, which takes a minute with sanitizers.
// Results do not depend on it.
constexpr size_t block_tokens(size_t fastest) {
#if defined(__SANITIZE_ADDRESS__)
  return fastest < 3 ? fastest : 3;
#else
  return fastest;
#endif
}

template <typename Isa>
constexpr size_t kLanes = sizeof(typename Isa::Floats) / sizeof(float);

// How far ahead of the weights in use to ask for more. It runs on into the next tile. A core
// can read this much in each round trip to memory, so a short distance halves its bandwidth.
constexpr size_t kPrefetchBytes = 8192;

// Into the second-level cache, which can wait for more lines at once than the first.
GANGLION_SIMD_INLINE void prefetch(const void* line) { __builtin_prefetch(line, 0, 2); }

// For a loop that reads the next `Bytes` of a stream, and does little with them.
template <size_t Bytes>
GANGLION_SIMD_INLINE void prefetch_stream(const uint8_t* at) {
#pragma GCC unroll 9
  for (size_t line = 0; line < Bytes; line += 64) {
    prefetch(at + kPrefetchBytes + line);
#if defined(__x86_64__)
    // On into the first level. An Arm core has no load slots to spare for it.
    __builtin_prefetch(at + 1024 + line);
#endif
  }
}

template <typename Vector>
GANGLION_SIMD_INLINE Vector load_vector(const void* from) {
  Vector vector;
  std::memcpy(&vector, from, sizeof vector);
  return vector;
}

template <typename Vector>
GANGLION_SIMD_INLINE void store_vector(void* to, Vector vector) {
  std::memcpy(to, &vector, sizeof vector);
}

}  // namespace ganglion::llm::simd
