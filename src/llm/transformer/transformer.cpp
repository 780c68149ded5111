#include "llm/transformer/transformer.h"

#include <algorithm>
#include <cmath>

#include "llm/format/blocks.h"

namespace ganglion::llm {
namespace {

// Per-token work is handed out in runs of this many, so a decode step does it without a barrier.
constexpr size_t kTokensPerItem = 6;

template <typename Body>
void for_token_runs(ThreadPool& pool, size_t tokens, const Body& body) {
  pool.for_each(divide_up(tokens, kTokensPerItem), [&](size_t item, size_t) {
    body(item * kTokensPerItem, std::min((item + 1) * kTokensPerItem, tokens));
  });
}

const uint8_t* float_tile(const std::vector<float>& tiles, size_t index, size_t columns) {
  return reinterpret_cast<const uint8_t*>(&tiles[index * kTileRows * columns]);
}

}  // namespace

Transformer::Transformer(const Model& model, const Adapter* adapter, ThreadPool& pool)
    : shape_(model.shape()),
      weights_(model.weights()),
      kernels_(weights_.kernels()),
      pool_(pool),
      corrections_(shape_.layers),
      attention_(shape_, weights_.rope_divisors(), kernels_, pool),
      logit_stride_(round_up(shape_.vocabulary, kTileRows)) {
  if (adapter == nullptr) return;
  corrections_.resize(adapter->layers().value_or(shape_.layers));
  for (size_t layer = 0; layer < corrections_.size(); ++layer) {
    for (size_t projection = 0; projection < kProjections; ++projection) {
      corrections_[layer][projection] = adapter->find(layer, projection);
    }
  }
}

Status Transformer::reserve(size_t context, size_t batch) {
  batch_ = batch;
  const size_t widest = std::max({shape_.width, shape_.query_width(), shape_.ffn_width});
  const std::initializer_list<std::pair<float**, size_t>> parts{
      {&hidden_, batch * shape_.width},
      {&normed_, batch * shape_.width},
      {&projected_[kQuery], batch * shape_.query_width()},
      {&projected_[kKey], batch * shape_.kv_width()},
      {&projected_[kValue], batch * shape_.kv_width()},
      {&branch_, shape_.norms_branches ? batch * shape_.width : 0},
      {&gated_, batch * shape_.ffn_width},
      {&reduced_, batch * Adapter::kMaxRank * kProjections},
      {&codes_, batch * widest / 2},
      {&scales_, batch},
      {&group_sums_, batch * widest / kGroup},
      {&option_tile_, kTileRows * shape_.width},
      {&logits_, kMaxLogitRows * logit_stride_},
  };
  constexpr size_t kLineFloats = 16;
  size_t total = 0;
  for (const auto& part : parts) total += round_up(part.second, kLineFloats);
  GANGLION_ASSIGN(buffers_, PageBuffer::allocate(total * sizeof(float), PageBuffer::Pages::kHuge));
  auto* next = buffers_.data<float>();
  for (const auto& [pointer, floats] : parts)
    *pointer = std::exchange(next, next + round_up(floats, kLineFloats));
  return attention_.reserve(corrections_.size(), context, batch);
}

void Transformer::pack_weights(bool with_head) {
  for (size_t index = 0; index < corrections_.size(); ++index) weights_.packed_layer(index, pool_);
  if (with_head) weights_.packed_head(pool_);
}

Input Transformer::input_of(const float* values, size_t tokens, size_t columns) const {
  return {tokens,  columns,    values, columns, reinterpret_cast<int16_t*>(codes_),
          scales_, group_sums_};
}

float* Transformer::reduced(size_t projection) const {
  return reduced_ + projection * batch_ * Adapter::kMaxRank;
}

// Everything that a stage's matrices need of each token. With a `norm`, the input is first made
// from `hidden`.
void Transformer::prepare(const Stage& stage, const float* hidden, const std::vector<float>* norm) {
  const Input& input = stage.input;
  const auto& matrices = stage.layer.matrices;
  const bool quantized =
      std::any_of(matrices.begin() + stage.first, matrices.begin() + stage.last + 1,
                  [](const Matrix& matrix) { return is_quantized(matrix.source.type); });
  for_token_runs(pool_, input.tokens, [&](size_t begin, size_t end) {
    for (size_t token = begin; token < end; ++token) {
      if (norm != nullptr) {
        const size_t offset = token * shape_.width;
        kernels_.rms_norm(hidden + offset, norm->data(), shape_.norm_epsilon, shape_.width,
                          normed_ + offset);
      }
      if (quantized) kernels_.quantize(input, token);
    }
    const Input run{end - begin, input.columns, input.values + begin * input.stride, input.stride};
    for (size_t projection = stage.first; projection <= stage.last; ++projection) {
      const LowRank* pair = stage.corrections[projection];
      for (size_t tile = 0; pair != nullptr && tile * kTileRows < pair->rank; ++tile) {
        kernels_.multiply_float(TensorType::kF32, float_tile(pair->down, tile, input.columns), run,
                                {reduced(projection) + begin * Adapter::kMaxRank + tile * kTileRows,
                                 Adapter::kMaxRank});
      }
    }
  });
}

void Transformer::multiply(const Stage& stage, size_t projection, size_t tile,
                           const Output& output) const {
  const Matrix& matrix = stage.layer.matrices[projection];
  kernels_.multiply(matrix.source.type, matrix.tile(tile), stage.input, output);
  if (const LowRank* pair = stage.corrections[projection]) {
    kernels_.multiply_float(
        TensorType::kF32, float_tile(pair->up, tile, pair->rank),
        {stage.input.tokens, pair->rank, reduced(projection), Adapter::kMaxRank},
        {output.values, output.stride, true});
  }
}

// Each run of the norm's width by itself. An empty norm does nothing.
void Transformer::norm_in_place(float* values, size_t count, const std::vector<float>& norm) const {
  for (size_t start = 0; !norm.empty() && start < count; start += norm.size()) {
    kernels_.rms_norm(values + start, norm.data(), shape_.norm_epsilon, norm.size(),
                      values + start);
  }
}

void Transformer::add_to_hidden(const Stage& stage, float* hidden) {
  const std::vector<float>& norm =
      stage.layer.norms[stage.first == kOutput ? kAfterAttention : kAfterFfn];
  float* target = norm.empty() ? hidden : branch_;
  prepare(stage, nullptr, nullptr);
  pool_.for_each(shape_.width / kTileRows, [&](size_t tile, size_t) {
    multiply(stage, stage.first, tile, {target + tile * kTileRows, shape_.width, norm.empty()});
  });
  if (norm.empty()) return;
  for_token_runs(pool_, stage.input.tokens, [&](size_t begin, size_t end) {
    norm_in_place(branch_ + begin * shape_.width, (end - begin) * shape_.width, norm);
    for (size_t i = begin * shape_.width; i < end * shape_.width; ++i) hidden[i] += branch_[i];
  });
}

void Transformer::embed(std::span<const Token> tokens) {
  const Tensor& embeddings = weights_.embeddings();
  for (size_t i = 0; i < tokens.size(); ++i) {
    dequantize(embeddings.type, embeddings.row(tokens[i]),
               {hidden_ + i * shape_.width, shape_.width});
  }
  if (!shape_.is_gemma) return;
  const float scale = std::sqrt(static_cast<float>(shape_.width));
  for (float& value : std::span(hidden_, tokens.size() * shape_.width)) value *= scale;
}

void Transformer::cap_logits(float* tile) const {
  if (shape_.logit_cap != 0) kernels_.soft_cap(tile, kTileRows, 1, shape_.logit_cap);
}

void Transformer::project_and_cache(size_t index, const Layer& layer, size_t tokens) {
  const Stage stage{layer, corrections_[index], kQuery, kValue,
                    input_of(normed_, tokens, shape_.width)};
  prepare(stage, hidden_, &layer.norms[kBeforeAttention]);
  pool_.for_each(
      (shape_.query_width() + 2 * shape_.kv_width()) / kTileRows, [&](size_t tile, size_t) {
        size_t projection = kQuery;
        for (; tile >= layer.matrices[projection].tiles; ++projection)
          tile -= layer.matrices[projection].tiles;
        multiply(stage, projection, tile,
                 {projected_[projection] + tile * kTileRows, output_width(shape_, projection)});
      });
  for_token_runs(pool_, tokens, [&](size_t begin, size_t end) {
    for (size_t token = begin; token < end; ++token) {
      std::array<float*, kValue + 1> rows{};
      for (size_t projection = kQuery; projection <= kValue; ++projection) {
        rows[projection] = projected_[projection] + token * output_width(shape_, projection);
        const std::vector<float>& bias = layer.biases[projection];
        for (size_t i = 0; i < bias.size(); ++i) rows[projection][i] += bias[i];
      }
      norm_in_place(rows[kQuery], shape_.query_width(), layer.norms[kOnQueries]);
      norm_in_place(rows[kKey], shape_.kv_width(), layer.norms[kOnKeys]);
      attention_.store(index, token, rows[kQuery], rows[kKey], rows[kValue]);
    }
  });
}

void Transformer::feed_forward(size_t index, const Layer& layer, float* hidden, size_t tokens) {
  const Stage stage{layer, corrections_[index], kGate, kUp,
                    input_of(normed_, tokens, shape_.width)};
  prepare(stage, hidden, &layer.norms[kBeforeFfn]);
  pool_.for_each(shape_.ffn_width / kTileRows, [&](size_t tile, size_t) {
    alignas(64) std::array<float, kMaxInputTokens * kTileRows> gate;
    alignas(64) std::array<float, kMaxInputTokens * kTileRows> up;
    multiply(stage, kGate, tile, {gate.data(), kTileRows});
    multiply(stage, kUp, tile, {up.data(), kTileRows});
    (shape_.is_gemma ? kernels_.geglu : kernels_.swiglu)(gate.data(), up.data(),
                                                         tokens * kTileRows);
    for (size_t token = 0; token < tokens; ++token) {
      std::memcpy(gated_ + token * shape_.ffn_width + tile * kTileRows, &gate[token * kTileRows],
                  kTileRows * sizeof(float));
    }
  });
  add_to_hidden(
      {layer, corrections_[index], kDown, kDown, input_of(gated_, tokens, shape_.ffn_width)},
      hidden);
}

void Transformer::forward(std::span<const Token> tokens, size_t position, size_t wanted,
                          Observer* observer) {
  const auto show = [&](size_t layer, Tap tap, const float* values, size_t width) {
    if (observer != nullptr) observer->see(layer, tap, {values, tokens.size() * width});
  };
  embed(tokens);
  attention_.begin_batch(position, tokens.size());
  for (size_t index = 0; index < corrections_.size(); ++index) {
    const Layer& layer = weights_.packed_layer(index, pool_);
    show(index, Tap::kLayerInput, hidden_, shape_.width);
    project_and_cache(index, layer, tokens.size());
    show(index, Tap::kAttentionInput, normed_, shape_.width);
    const size_t count = index + 1 == corrections_.size() ? wanted : tokens.size();
    if (count == 0) return;
    const size_t first = tokens.size() - count;
    float* hidden = hidden_ + first * shape_.width;
    float* attended = projected_[kQuery] + first * shape_.query_width();
    attention_.attend(index, first, count, attended);
    show(index, Tap::kAttended, attended, shape_.query_width());
    add_to_hidden({layer, corrections_[index], kOutput, kOutput,
                   input_of(attended, count, shape_.query_width())},
                  hidden);
    feed_forward(index, layer, hidden, count);
    show(index, Tap::kFfnInput, normed_, shape_.width);
    show(index, Tap::kGated, gated_, shape_.ffn_width);
    show(index, Tap::kLayerOutput, hidden_, shape_.width);
  }
}

Input Transformer::head_input(size_t first, size_t count) {
  const Input input = input_of(normed_, count, shape_.width);
  for (size_t token = 0; token < count; ++token) {
    kernels_.rms_norm(hidden_ + (first + token) * shape_.width, weights_.output_norm().data(),
                      shape_.norm_epsilon, shape_.width, normed_ + token * shape_.width);
    if (is_quantized(weights_.head_rows().type)) kernels_.quantize(input, token);
  }
  return input;
}

void Transformer::compute_logits(size_t first, size_t count) {
  const Matrix& head = weights_.packed_head(pool_);
  const Input input = head_input(first, count);
  pool_.for_each(head.tiles, [&](size_t tile, size_t) {
    kernels_.multiply(head.source.type, head.tile(tile), input,
                      {logits_ + tile * kTileRows, logit_stride_});
    for (size_t row = 0; row < count; ++row)
      cap_logits(logits_ + row * logit_stride_ + tile * kTileRows);
  });
}

// The options' rows become a tile of their own, so they go through the same kernel as the whole
// head, which need never be packed.
void Transformer::score(size_t token, std::span<const Token> options, float* out) {
  const Tensor& head = weights_.head_rows();
  const Input input = head_input(token, 1);
  auto* tile = reinterpret_cast<uint8_t*>(option_tile_);
  for (size_t start = 0; start < options.size(); start += kTileRows) {
    const size_t count = std::min(kTileRows, options.size() - start);
    TileRows rows{};
    for (size_t i = 0; i < kTileRows; ++i) rows[i] = head.row(options[start + i % count]);
    kernels_.pack(head.type, rows, head.columns, tile);
    std::array<float, kTileRows> logits{};
    kernels_.multiply(head.type, tile, input, {logits.data(), kTileRows});
    cap_logits(logits.data());
    std::copy_n(logits.begin(), count, out + start);
  }
}

}  // namespace ganglion::llm
