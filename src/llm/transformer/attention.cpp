#include "llm/transformer/attention.h"

#include <algorithm>
#include <cmath>

#include "llm/format/layout.h"

namespace ganglion::llm {
namespace {

// Tokens that share one pass over a head's cache.
constexpr size_t kBlockTokens = 6;

const uint8_t* as_tile(const uint16_t* halves) { return reinterpret_cast<const uint8_t*>(halves); }

}  // namespace

Attention::Attention(const Shape& shape, std::span<const float> rope_divisors,
                     const KernelSet& kernels, ThreadPool& pool)
    : shape_(shape), kernels_(kernels), pool_(pool), frequencies_(shape.head_width / 2) {
  for (size_t pair = 0; pair < frequencies_.size(); ++pair) {
    frequencies_[pair] =
        std::pow(double{shape.rope_base},
                 -static_cast<double>(pair) / static_cast<double>(frequencies_.size())) /
        (rope_divisors.empty() ? 1 : rope_divisors[pair]);
  }
}

Status Attention::reserve(size_t layers, size_t context, size_t batch) {
  capacity_ = round_up(context, kTileRows);
  rotations_.resize(batch * shape_.head_width);
  scratch_floats_ = kBlockTokens * shape_.heads / shape_.kv_heads * (shape_.head_width + capacity_);
  const size_t cache_bytes = 2 * layers * shape_.kv_width() * capacity_ * sizeof(uint16_t);
  GANGLION_ASSIGN(cache_, PageBuffer::allocate(cache_bytes, PageBuffer::Pages::kSmall));
  GANGLION_ASSIGN(scratch_, PageBuffer::allocate(pool_.size() * scratch_floats_ * sizeof(float),
                                                 PageBuffer::Pages::kSmall));
  return {};
}

uint16_t* Attention::keys(size_t layer, size_t kv_head) const {
  return cache_.data<uint16_t>() +
         2 * (layer * shape_.kv_heads + kv_head) * shape_.head_width * capacity_;
}

uint16_t* Attention::values(size_t layer, size_t kv_head) const {
  return keys(layer, kv_head) + shape_.head_width * capacity_;
}

void Attention::begin_batch(size_t position, size_t tokens) {
  position_ = position;
  const size_t pairs = frequencies_.size();
  for (size_t token = 0; token < tokens; ++token) {
    for (size_t pair = 0; pair < pairs; ++pair) {
      const double angle = static_cast<double>(position + token) * frequencies_[pair];
      rotations_[2 * token * pairs + pair] = static_cast<float>(std::cos(angle));
      rotations_[(2 * token + 1) * pairs + pair] = static_cast<float>(std::sin(angle));
    }
  }
}

void Attention::rotate(size_t token, float* heads, size_t count) const {
  const size_t pairs = frequencies_.size();
  const float* cosines = &rotations_[2 * token * pairs];
  const float* sines = cosines + pairs;
  const auto turn = [&](float& x, float& y, size_t pair) {
    const float turned = x * cosines[pair] - y * sines[pair];
    y = x * sines[pair] + y * cosines[pair];
    x = turned;
  };
  for (float* head = heads; head < heads + count * 2 * pairs; head += 2 * pairs) {
    if (shape_.rope_pairs_halves) {
      for (size_t pair = 0; pair < pairs; ++pair) turn(head[pair], head[pairs + pair], pair);
    } else {
      for (size_t pair = 0; pair < pairs; ++pair) turn(head[2 * pair], head[2 * pair + 1], pair);
    }
  }
}

void Attention::store(size_t layer, size_t token, float* query, float* key,
                      const float* value) const {
  rotate(token, query, shape_.heads);
  rotate(token, key, shape_.kv_heads);
  const size_t position = position_ + token;
  const size_t width = shape_.head_width;
  for (size_t head = 0; head < shape_.kv_heads; ++head) {
    uint16_t* key_row =
        keys(layer, head) + position / kTileRows * kTileRows * width + position % kTileRows;
    for (size_t start = 0; start < width; start += kTileRows) {
      std::array<uint16_t, kTileRows> halves{};
      kernels_.to_half(key + head * width + start, kTileRows, halves.data());
      for (size_t i = 0; i < kTileRows; ++i) key_row[(start + i) * kTileRows] = halves[i];
      kernels_.to_half(value + head * width + start, kTileRows,
                       values(layer, head) + start * capacity_ + position * kTileRows);
    }
  }
}

void Attention::attend(size_t layer, size_t first, size_t count, float* queries) const {
  const size_t blocks = divide_up(count, kBlockTokens);
  pool_.for_each(shape_.kv_heads * blocks, [&](size_t item, size_t thread) {
    const size_t token = item % blocks * kBlockTokens;
    attend_block(layer, item / blocks, position_ + first + token,
                 std::min(kBlockTokens, count - token), queries + token * shape_.query_width(),
                 scratch_.data<float>() + thread * scratch_floats_);
  });
}

// Turns the scores of positions [first, end) into weights. The rest of [from, stride) gets exactly
// 0, which leaves sums as they would be in any other block of tokens.
void Attention::weigh(float* scores, size_t from, size_t first, size_t end, size_t stride) const {
  const size_t aligned = first / kTileRows * kTileRows;
  const size_t padded = round_up(end, kTileRows);
  const bool is_capped = shape_.attention_cap != 0;
  if (is_capped)
    kernels_.soft_cap(scores + aligned, padded - aligned, shape_.attention_scale,
                      shape_.attention_cap);
  std::fill(scores + aligned, scores + first, -INFINITY);
  kernels_.softmax(scores + aligned, end - aligned, is_capped ? 1 : shape_.attention_scale);
  std::fill(scores + from, scores + first, 0.0F);
  std::fill(scores + padded, scores + stride, 0.0F);
}

void Attention::attend_block(size_t layer, size_t kv_head, size_t position, size_t tokens,
                             float* queries, float* scratch) const {
  const size_t width = shape_.head_width;
  const size_t sharers = shape_.heads / shape_.kv_heads;
  const size_t span = sharers * width;
  const size_t rows = tokens * sharers;
  const size_t seen = position + tokens;
  const size_t stride = round_up(seen, kTileRows);
  const auto first_seen_by = [&](size_t at) {
    return at + 1 - std::min(at + 1, shape_.window_of(layer));
  };
  const size_t from = first_seen_by(position) / kTileRows * kTileRows;
  float* scores = scratch + rows * width;
  queries += kv_head * span;

  for (size_t token = 0; token < tokens; ++token) {
    std::copy_n(queries + token * shape_.query_width(), span, scratch + token * span);
  }
  for (size_t start = from; start < seen; start += kTileRows) {
    kernels_.multiply_float(TensorType::kF16, as_tile(keys(layer, kv_head) + start * width),
                            {rows, width, scratch, width}, {scores + start, stride});
  }
  for (size_t row = 0; row < rows; ++row) {
    const size_t at = position + row / sharers;
    weigh(scores + row * stride, from, first_seen_by(at), at + 1, stride);
  }
  for (size_t start = 0; start < width; start += kTileRows) {
    kernels_.multiply_float(TensorType::kF16,
                            as_tile(values(layer, kv_head) + start * capacity_ + from * kTileRows),
                            {rows, seen - from, scores + from, stride}, {scratch + start, width});
  }
  for (size_t token = 0; token < tokens; ++token) {
    std::copy_n(scratch + token * span, span, queries + token * shape_.query_width());
  }
}

}  // namespace ganglion::llm
