#include <algorithm>
#include <cmath>

#include "llm/format/blocks.h"
#include "llm/kernels/kernel_set.h"

namespace ganglion::llm {
namespace {

// A quantized tile is simply its rows, as the file has them.
size_t quantized_tile_bytes(TensorType type, size_t columns) {
  return kTileRows * byte_size(type, columns);
}

void pack_quantized(TensorType type, const TileRows& rows, size_t columns, uint8_t* tile) {
  const size_t row_bytes = byte_size(type, columns);
  for (size_t row = 0; row < kTileRows; ++row)
    std::memcpy(tile + row * row_bytes, rows[row], row_bytes);
}

void quantize(const Input& input, size_t token) {
  const float* values = input.values + token * input.stride;
  int32_t most = 0;  // Compared as integers, so that a NaN wins.
  for (size_t i = 0; i < input.columns; ++i) {
    most = std::max(most, std::bit_cast<int32_t>(values[i]) & INT32_MAX);
  }
  const auto largest = std::bit_cast<float>(most);
  input.scales[token] = largest / kMaxActivation;
  const float inverse = kMaxActivation / std::max(largest, 1e-30F);
  for (size_t start = 0; start < input.columns; start += kGroup) {
    int32_t sum = 0;
    for (size_t i = start; i < start + kGroup; ++i) {
      const float code = std::rint(values[i] * inverse);
      sum += input.codes[token * input.columns + i] =
          std::abs(code) <= kMaxActivation ? static_cast<int16_t>(code) : int16_t{0};
    }
    input.group_sums[(token * input.columns + start) / kGroup] = static_cast<float>(sum);
  }
}

template <TensorType Type>
void multiply_row(const uint8_t* row, const Input& input, const Output& output) {
  std::array<float, kMaxInputTokens> sums{};
  const size_t groups = input.columns / kGroup;
  for (size_t index = 0; index < groups; ++index) {
    const IntegerGroup group = read_integers<Type>(row, index);
    for (size_t token = 0; token < input.tokens; ++token) {
      const int16_t* codes = input.codes + token * input.columns + index * kGroup;
      int32_t dot = 0;
#pragma GCC unroll 1  // Unrolled first, the loop is no longer recognised as a dot product.
      for (size_t i = 0; i < kGroup; ++i) dot += group.values[i] * codes[i];
      sums[token] += group.scale * static_cast<float>(dot) +
                     group.offset * input.group_sums[token * groups + index];
    }
  }
  for (size_t token = 0; token < input.tokens; ++token) {
    float& out = output.values[token * output.stride];
    out = sums[token] * input.scales[token] + (output.accumulate ? out : 0);
  }
}

void multiply_quantized(TensorType type, const uint8_t* tile, const Input& input,
                        const Output& output) {
  visit_quantized(type, [&](auto tag) {
    for (size_t row = 0; row < kTileRows; ++row) {
      multiply_row<tag()>(tile + row * byte_size(type, input.columns), input,
                          {output.values + row, output.stride, output.accumulate});
    }
  });
}

void multiply_float(TensorType type, const uint8_t* tile, const Input& input,
                    const Output& output) {
  visit_float(type, [&](auto tag) {
    for (size_t token = 0; token < input.tokens; ++token) {
      float* out = output.values + token * output.stride;
      std::array<float, kTileRows> sums{};
      if (output.accumulate) std::copy_n(out, kTileRows, sums.begin());
      for (size_t column = 0; column < input.columns; ++column) {
        const float value = input.values[token * input.stride + column];
        for (size_t row = 0; row < kTileRows; ++row) {
          sums[row] += read_float<tag()>(tile, column * kTileRows + row) * value;
        }
      }
      std::copy(sums.begin(), sums.end(), out);
    }
  });
}

void rms_norm(const float* in, const float* weights, float epsilon, size_t count, float* out) {
  float squares = 0;
  for (size_t i = 0; i < count; ++i) squares += in[i] * in[i];
  const float scale = 1 / std::sqrt(squares / static_cast<float>(count) + epsilon);
  for (size_t i = 0; i < count; ++i) out[i] = in[i] * scale * weights[i];
}

void swiglu(float* gate, const float* up, size_t count) {
  for (size_t i = 0; i < count; ++i) gate[i] = gate[i] / (1 + std::exp(-gate[i])) * up[i];
}

void geglu(float* gate, const float* up, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    const float x = gate[i];
    gate[i] = 0.5F * x * (1 + std::tanh(0.797884561F * (x + 0.044715F * x * x * x))) * up[i];
  }
}

void soft_cap(float* values, size_t count, float scale, float cap) {
  for (size_t i = 0; i < count; ++i) values[i] = cap * std::tanh(scale * values[i] / cap);
}

void to_half(const float* in, size_t count, uint16_t* out) {
  for (size_t i = 0; i < count; ++i) out[i] = float_to_half(std::clamp(in[i], -kMaxHalf, kMaxHalf));
}

void attend(const Page& page, const Queries& queries) {
  const PageLayout& layout = page.layout;
  const auto read = [&](const uint8_t* half, size_t cell, size_t position, size_t dimension) {
    if (!layout.has_bytes) return half_to_float(load<uint16_t>(half + 2 * cell));
    return load<int8_t>(half + cell) * load<float>(half + layout.scale(position, dimension));
  };
  for (size_t row = 0; row < queries.rows; ++row) {
    const float* query = queries.values + row * layout.width;
    float* weighted = queries.weighted + row * layout.width;
    SoftmaxSum& sum = queries.sums[row];
    const size_t end = page.offset_of(queries.visible[row].end);
    for (size_t at = page.offset_of(queries.visible[row].first); at < end; ++at) {
      float score = 0;
      for (size_t i = 0; i < layout.width; ++i)
        score += query[i] * read(page.bytes, layout.key(at, i), at, i);
      score *= queries.scale;
      if (queries.cap != 0) soft_cap(&score, 1, 1, queries.cap);
      const float largest = std::max(sum.largest, score);
      const float shrink = std::exp(sum.largest - largest);
      const float weight = std::exp(score - largest);
      sum = {largest, sum.total * shrink + weight};
      for (size_t i = 0; i < layout.width; ++i) {
        weighted[i] = weighted[i] * shrink +
                      weight * read(page.bytes + layout.half(), PageLayout::value(at, i), at, i);
      }
    }
  }
}

}  // namespace

const KernelSet& reference_kernels() {
  static constexpr KernelSet kSet{"reference",
                                  quantized_tile_bytes,
                                  pack_quantized,
                                  quantize,
                                  multiply_quantized,
                                  multiply_float,
                                  rms_norm,
                                  swiglu,
                                  geglu,
                                  soft_cap,
                                  to_half,
                                  attend};
  return kSet;
}

}  // namespace ganglion::llm
