#include "llm/transformer/head.h"

#include <algorithm>

namespace ganglion::llm {

Head::Head(const Shape& shape, const Weights& weights, const Workspace& workspace, ThreadPool& pool,
           bool uses_shortlist)
    : shape_(shape),
      weights_(weights),
      kernels_(weights.kernels()),
      workspace_(workspace),
      pool_(pool),
      uses_shortlist_(uses_shortlist && weights.has_rough_head()) {}

const Matrix& Head::packed() const {
  return uses_shortlist_ ? weights_.rough_head(pool_) : weights_.packed_head(pool_);
}

Input Head::input_of(std::span<const size_t> rows, TensorType type) const {
  const Input input = workspace_.input_of(workspace_.normed, rows.size(), shape_.width);
  for (size_t token = 0; token < rows.size(); ++token) {
    kernels_.rms_norm(workspace_.hidden + rows[token] * shape_.width, weights_.output_norm().data(),
                      shape_.norm_epsilon, shape_.width, workspace_.normed + token * shape_.width);
    if (is_quantized(type)) kernels_.quantize(input, token);
  }
  return input;
}

std::span<const float> Head::state(size_t row) const {
  return {input_of({&row, 1}, TensorType::kF32).values, shape_.width};
}

void Head::cap(float* tile) const {
  if (shape_.logit_cap != 0) kernels_.soft_cap(tile, kTileRows, 1, shape_.logit_cap);
}

void Head::compute_logits(std::span<const size_t> rows) {
  const Matrix& head = packed();
  const Input input = input_of(rows, head.source.type);
  const size_t stride = workspace_.logit_stride;
  pool_.for_each(head.tiles, [&](size_t tile, size_t) {
    float* out = workspace_.logits + tile * kTileRows;
    kernels_.multiply(head.source.type, head.tile(tile), input, {out, stride});
    for (size_t index = 0; index < rows.size(); ++index) cap(out + index * stride);
  });
  for (size_t index = 0; uses_shortlist_ && index < rows.size(); ++index)
    refine(rows[index], workspace_.logits + index * stride);
}

void Head::refine(size_t row, float* logits) {
  if (!check_finite({logits, shape_.vocabulary}).ok()) return;  // The caller reports it.
  find_likeliest({logits, shape_.vocabulary}, kShortlist, shortlist_);
  std::array<float, kShortlist> exact{};
  score(row, shortlist_, exact.data());
  for (size_t i = 0; i < shortlist_.size(); ++i) logits[shortlist_[i]] = exact[i];
}

// The options' rows become a tile of their own, so they go through the same kernel as the whole
// head, which need never be packed.
void Head::score(size_t row, std::span<const Token> options, float* out) const {
  const Tensor& head = weights_.head_rows();
  const Input input = input_of({&row, 1}, head.type);
  auto* tile = reinterpret_cast<uint8_t*>(workspace_.option_tile);
  for (size_t start = 0; start < options.size(); start += kTileRows) {
    const size_t count = std::min(kTileRows, options.size() - start);
    TileRows rows{};
    for (size_t i = 0; i < kTileRows; ++i) {
      auto* room = reinterpret_cast<uint8_t*>(workspace_.file_rows + i * shape_.width);
      rows[i] = i < count ? weights_.copy_row(head, options[start + i], room) : rows[0];
    }
    kernels_.pack(head.type, rows, head.columns, tile);
    std::array<float, kTileRows> logits{};
    kernels_.multiply(head.type, tile, input, {logits.data(), kTileRows});
    cap(logits.data());
    std::copy_n(logits.begin(), count, out + start);
  }
}

}  // namespace ganglion::llm
