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

Transformer::Transformer(const Model& model, const Adapter* adapter, const KvCache& cache,
                         const Workspace& workspace, ThreadPool& pool, size_t batch)
    : shape_(model.shape()),
      weights_(model.weights()),
      kernels_(weights_.kernels()),
      cache_(cache),
      work_(workspace),
      pool_(pool),
      batch_(batch),
      corrections_(shape_.layers),
      rotary_(shape_, weights_.rope_divisors(), batch),
      attention_(shape_, cache, kernels_, pool) {
  slots_.reserve(batch);
  if (adapter == nullptr) return;
  corrections_.resize(adapter->layers().value_or(shape_.layers));
  for (size_t layer = 0; layer < corrections_.size(); ++layer) {
    for (size_t projection = 0; projection < kProjections; ++projection) {
      corrections_[layer][projection] = adapter->find(layer, projection);
    }
  }
}

void Transformer::pack_weights() {
  for (size_t index = 0; index < corrections_.size(); ++index) weights_.packed_layer(index, pool_);
}

float* Transformer::reduced(size_t projection) const {
  return work_.reduced + projection * batch_ * Adapter::kMaxRank;
}

// Everything that a stage's matrices need of each token. With a `norm`, the input is first made
// from the hidden state.
void Transformer::prepare(const Stage& stage, const std::vector<float>* norm) {
  const Input& input = stage.input;
  const auto& matrices = stage.layer.matrices;
  const bool quantized =
      std::any_of(matrices.begin() + stage.first, matrices.begin() + stage.last + 1,
                  [](const Matrix& matrix) { return is_quantized(matrix.source.type); });
  for_token_runs(pool_, input.tokens, [&](size_t begin, size_t end) {
    for (size_t token = begin; token < end; ++token) {
      if (norm != nullptr) {
        const size_t offset = token * shape_.width;
        kernels_.rms_norm(work_.hidden + offset, norm->data(), shape_.norm_epsilon, shape_.width,
                          work_.normed + offset);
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

void Transformer::add_to_hidden(const Stage& stage) {
  const std::vector<float>& norm =
      stage.layer.norms[stage.first == kOutput ? kAfterAttention : kAfterFfn];
  float* target = norm.empty() ? work_.hidden : work_.branch;
  prepare(stage, nullptr);
  pool_.for_each(shape_.width / kTileRows, [&](size_t tile, size_t) {
    multiply(stage, stage.first, tile, {target + tile * kTileRows, shape_.width, norm.empty()});
  });
  if (norm.empty()) return;
  for_token_runs(pool_, stage.input.tokens, [&](size_t begin, size_t end) {
    norm_in_place(work_.branch + begin * shape_.width, (end - begin) * shape_.width, norm);
    for (size_t i = begin * shape_.width; i < end * shape_.width; ++i)
      work_.hidden[i] += work_.branch[i];
  });
}

void Transformer::embed(std::span<const Run> runs) {
  const Tensor& embeddings = weights_.embeddings();
  slots_.clear();
  for (const Run& run : runs) {
    size_t position = run.position;
    for (const Token token : run.tokens) {
      dequantize(embeddings.type,
                 weights_.copy_row(embeddings, token, reinterpret_cast<uint8_t*>(work_.file_rows)),
                 {work_.hidden + slots_.size() * shape_.width, shape_.width});
      rotary_.set_position(slots_.size(), position);
      slots_.push_back({run.blocks[position / kPageTokens], position % kPageTokens});
      ++position;
    }
  }
  if (!shape_.is_gemma) return;
  const float scale = std::sqrt(static_cast<float>(shape_.width));
  for (float& value : std::span(work_.hidden, slots_.size() * shape_.width)) value *= scale;
}

// Finishes one head of a token's key and value, and the queries that share it.
void Transformer::cache_head(size_t index, const Layer& layer, size_t token, size_t head) const {
  const size_t sharers = shape_.heads / shape_.kv_heads;
  std::array<float*, kValue + 1> parts{};
  for (size_t projection = kQuery; projection <= kValue; ++projection) {
    const size_t heads = projection == kQuery ? sharers : 1;
    const size_t width = heads * shape_.head_width;
    float* part = parts[projection] =
        work_.projected[projection] + (token * shape_.kv_heads + head) * width;
    const std::vector<float>& bias = layer.biases[projection];
    if (!bias.empty()) {
      for (size_t i = 0; i < width; ++i) part[i] += bias[head * width + i];
    }
    if (projection == kValue) break;
    norm_in_place(part, width, layer.norms[projection == kQuery ? kOnQueries : kOnKeys]);
    rotary_.rotate(token, part, heads);
  }
  const Slot slot = slots_[token];
  cache_.store(cache_.page(slot.block, index, head), slot.offset, parts[kKey], parts[kValue]);
}

void Transformer::project_and_cache(size_t index, const Layer& layer, size_t tokens) {
  const Stage stage{layer, corrections_[index], kQuery, kValue,
                    work_.input_of(work_.normed, tokens, shape_.width)};
  prepare(stage, &layer.norms[kBeforeAttention]);
  pool_.for_each((shape_.query_width() + 2 * shape_.kv_width()) / kTileRows, [&](size_t tile,
                                                                                 size_t) {
    size_t projection = kQuery;
    for (; tile >= layer.matrices[projection].tiles; ++projection)
      tile -= layer.matrices[projection].tiles;
    multiply(stage, projection, tile,
             {work_.projected[projection] + tile * kTileRows, output_width(shape_, projection)});
  });
  // Head by head, because neighbouring tokens' keys share cache lines.
  pool_.for_each(shape_.kv_heads * tokens, [&](size_t item, size_t) {
    cache_head(index, layer, item % tokens, item / tokens);
  });
}

// Moves the wanted tokens' states and queries to the front, and returns how many there are.
size_t Transformer::keep_wanted(std::span<const Run> runs) {
  size_t kept = 0;
  size_t end = 0;
  for (const Run& run : runs) {
    end += run.tokens.size();
    for (const auto& [rows, width] : {std::pair(work_.hidden, shape_.width),
                                      std::pair(work_.projected[kQuery], shape_.query_width())}) {
      std::memmove(rows + kept * width, rows + (end - run.wanted) * width,
                   run.wanted * width * sizeof(float));
    }
    kept += run.wanted;
  }
  attention_.plan(runs, true);
  return kept;
}

void Transformer::feed_forward(size_t index, const Layer& layer, size_t tokens) {
  const Stage stage{layer, corrections_[index], kGate, kUp,
                    work_.input_of(work_.normed, tokens, shape_.width)};
  prepare(stage, &layer.norms[kBeforeFfn]);
  pool_.for_each(shape_.ffn_width / kTileRows, [&](size_t tile, size_t) {
    alignas(64) std::array<float, kMaxInputTokens * kTileRows> gate;
    alignas(64) std::array<float, kMaxInputTokens * kTileRows> up;
    multiply(stage, kGate, tile, {gate.data(), kTileRows});
    multiply(stage, kUp, tile, {up.data(), kTileRows});
    (shape_.is_gemma ? kernels_.geglu : kernels_.swiglu)(gate.data(), up.data(),
                                                         tokens * kTileRows);
    for (size_t token = 0; token < tokens; ++token) {
      std::memcpy(work_.gated + token * shape_.ffn_width + tile * kTileRows,
                  &gate[token * kTileRows], kTileRows * sizeof(float));
    }
  });
  add_to_hidden({layer, corrections_[index], kDown, kDown,
                 work_.input_of(work_.gated, tokens, shape_.ffn_width)});
}

void Transformer::forward(std::span<const Run> runs, Observer* observer) {
  embed(runs);
  size_t tokens = slots_.size();
  const auto show = [&](size_t layer, Tap tap, const float* values, size_t width) {
    if (observer != nullptr) observer->see(layer, tap, {values, tokens * width});
  };
  attention_.plan(runs, false);
  for (size_t index = 0; index < corrections_.size(); ++index) {
    const Layer& layer = weights_.packed_layer(index, pool_);
    show(index, Tap::kLayerInput, work_.hidden, shape_.width);
    project_and_cache(index, layer, tokens);
    show(index, Tap::kAttentionInput, work_.normed, shape_.width);
    if (index + 1 == corrections_.size()) tokens = keep_wanted(runs);
    if (tokens == 0) return;
    float* attended = work_.projected[kQuery];
    attention_.attend(index, attended);
    show(index, Tap::kAttended, attended, shape_.query_width());
    add_to_hidden({layer, corrections_[index], kOutput, kOutput,
                   work_.input_of(attended, tokens, shape_.query_width())});
    feed_forward(index, layer, tokens);
    show(index, Tap::kFfnInput, work_.normed, shape_.width);
    show(index, Tap::kGated, work_.gated, shape_.ffn_width);
    show(index, Tap::kLayerOutput, work_.hidden, shape_.width);
  }
}

}  // namespace ganglion::llm
