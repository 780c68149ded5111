#pragma once

#include "llm/kernels/kernel_set.h"

#define GANGLION_SIMD __attribute__((target("avx2,fma,f16c")))

#include "llm/kernels/simd/lanes.h"

namespace ganglion::llm::avx2 {

// A tile is two vectors of 8 rows. With 6 tokens its sums take 12 of the 16 registers.
constexpr size_t kRegisterTokens = 6;

size_t quantized_tile_bytes(TensorType type, size_t columns);
void pack_quantized(TensorType type, const TileRows& rows, size_t columns, uint8_t* tile);
void multiply_quantized(TensorType type, const uint8_t* tile, const Input& input,
                        const Output& output);

}  // namespace ganglion::llm::avx2
