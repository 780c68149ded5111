#pragma once

#if defined(__x86_64__)

#include "llm/kernels/kernel_set.h"

// Marking functions, not files, keeps AVX2 out of inline code that other files share.
#define GANGLION_AVX2 __attribute__((target("avx2,fma,f16c")))
#define GANGLION_AVX2_INLINE GANGLION_AVX2 __attribute__((always_inline)) inline

namespace ganglion::llm::avx2 {

// A tile is two vectors of 8 rows. With 6 tokens its sums take 12 of the 16 registers.
constexpr size_t kRegisterTokens = 6;

bool supported();
const KernelSet& kernels();

size_t quantized_tile_bytes(TensorType type, size_t columns);
void pack_quantized(TensorType type, const TileRows& rows, size_t columns, uint8_t* tile);
GANGLION_AVX2 void quantize(const Input& input, size_t token);
void multiply_quantized(TensorType type, const uint8_t* tile, const Input& input,
                        const Output& output);
void multiply_float(TensorType type, const uint8_t* tile, const Input& input, const Output& output);

}  // namespace ganglion::llm::avx2

#endif
