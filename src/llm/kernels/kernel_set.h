#pragma once

// The arithmetic of the engine, once for each instruction set.
//
// A matrix is cut into tiles of 16 rows, and one tile is one unit of work. Each output is summed
// in an order that depends on nothing but the column count, which is what makes logits the same
// for any batch size and thread count.
//
// A float tile is stored column by column in every set. A quantized tile, and the quantized form
// of an Input, are private to the set that made them.

#include <array>
#include <span>
#include <string_view>

#include "llm/format/tensor_type.h"
#include "llm/kernels/kv_page.h"

namespace ganglion::llm {

constexpr size_t kTileRows = 16;
constexpr size_t kMaxInputTokens = 128;
// For 16-bit activations: the largest for which 32 products with Q6_K's widest weight, 4,096, fit
// in 32 bits.
constexpr float kMaxActivation = 16383;

using TileRows = std::array<const uint8_t*, kTileRows>;

// The vectors that a matrix is multiplied by, one for each token.
struct Input {
  size_t tokens = 0;
  size_t columns = 0;
  const float* values = nullptr;
  size_t stride = 0;  // Between the values of consecutive tokens.
  // Filled by KernelSet::quantize, and needed only for quantized matrices.
  int16_t* codes = nullptr;     // 2 * tokens * columns, aligned to 32 bytes.
  float* scales = nullptr;      // tokens
  float* group_sums = nullptr;  // tokens * columns / 32
};

// Where a tile's 16 results for each token go.
struct Output {
  float* values = nullptr;
  size_t stride = 0;
  bool accumulate = false;  // Add to what is there.
};

struct KernelSet {
  std::string_view name;

  size_t (*quantized_tile_bytes)(TensorType type, size_t columns);
  void (*pack_quantized)(TensorType type, const TileRows& rows, size_t columns, uint8_t* tile);
  void (*quantize)(const Input& input, size_t token);
  // At most kMaxInputTokens tokens.
  void (*multiply_quantized)(TensorType type, const uint8_t* tile, const Input& input,
                             const Output& output);
  void (*multiply_float)(TensorType type, const uint8_t* tile, const Input& input,
                         const Output& output);

  // In the next five, `count` is a multiple of 16.
  void (*rms_norm)(const float* in, const float* weights, float epsilon, size_t count, float* out);
  // gate = silu(gate) * up
  void (*swiglu)(float* gate, const float* up, size_t count);
  // gate = gelu(gate) * up, in the tanh approximation
  void (*geglu)(float* gate, const float* up, size_t count);
  // values = cap * tanh(scale * values / cap)
  void (*soft_cap)(float* values, size_t count, float scale, float cap);
  // Clamps to the finite range.
  void (*to_half)(const float* in, size_t count, uint16_t* out);

  // Adds one page to the queries' sums.
  void (*attend)(const Page& page, const Queries& queries);

  size_t tile_bytes(TensorType type, size_t columns) const {
    return is_quantized(type) ? quantized_tile_bytes(type, columns)
                              : kTileRows * byte_size(type, columns);
  }
  // `tile` is aligned to 64 bytes if the type is quantized.
  void pack(TensorType type, const TileRows& rows, size_t columns, uint8_t* tile) const;
  void multiply(TensorType type, const uint8_t* tile, const Input& input,
                const Output& output) const {
    (is_quantized(type) ? multiply_quantized : multiply_float)(type, tile, input, output);
  }
};

// Plain C++: runs anywhere, and is what tests compare the other sets with.
const KernelSet& reference_kernels();

// The sets that this CPU runs, fastest first.
std::span<const KernelSet* const> available_kernels();
Result<const KernelSet*> find_kernels(std::string_view name);
// The set that $GANGLION_KERNELS names, or else the fastest.
Result<const KernelSet*> default_kernels();

struct Tensor;
// The rows of one tile. The last row stands in for any that are past the end.
TileRows rows_of_tile(const Tensor& tensor, size_t tile);

}  // namespace ganglion::llm
