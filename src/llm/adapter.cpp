#include "llm/adapter.h"

#include <cmath>

#include "llm/format/layout.h"
#include "llm/kernels/kernel_set.h"
#include "llm/transformer/projection.h"

namespace ganglion::llm {
namespace {

constexpr std::string_view kDownSuffix = ".weight.lora_a";
constexpr std::string_view kUpSuffix = ".weight.lora_b";

size_t tiled_index(size_t row, size_t column, size_t columns) {
  return (row / kTileRows * columns + column) * kTileRows + row % kTileRows;
}

Result<std::vector<float>> float_tiles(const Tensor& tensor, double scale) {
  const std::vector<float> values = tensor.to_floats();
  std::vector<float> tiles(round_up(tensor.rows, kTileRows) * tensor.columns);
  const auto factor = static_cast<float>(scale);
  for (size_t row = 0; row < tensor.rows; ++row) {
    for (size_t column = 0; column < tensor.columns; ++column) {
      const float value = values[row * tensor.columns + column] * factor;
      if (!std::isfinite(value)) return invalid("a weight is not finite");
      tiles[tiled_index(row, column, tensor.columns)] = value;
    }
  }
  return tiles;
}

Result<LowRank> read_pair(const Tensor& down, const Tensor& up, double alpha) {
  if (down.rows != up.columns)
    return invalid("its halves have ranks {} and {}", down.rows, up.columns);
  if (down.rows > Adapter::kMaxRank) {
    return failure(Code::kUnsupported, "rank {} is above the limit of {}", down.rows,
                   Adapter::kMaxRank);
  }
  LowRank pair{down.rows, down.columns, up.rows};
  GANGLION_ASSIGN(pair.down, float_tiles(down, 1));
  // As in llama.cpp, an alpha of 0 means that the weights are already scaled.
  GANGLION_ASSIGN(pair.up,
                  float_tiles(up, alpha == 0 ? 1 : alpha / static_cast<double>(pair.rank)));
  return pair;
}

}  // namespace

float LowRank::down_at(size_t index, size_t input) const {
  return down[tiled_index(index, input, inputs)];
}

float LowRank::up_at(size_t output, size_t index) const {
  return up[tiled_index(output, index, rank)];
}

Result<std::shared_ptr<const Adapter>> Adapter::parse(std::span<const uint8_t> bytes) {
  GANGLION_ASSIGN(Gguf file, parse_gguf(bytes));
  return read(std::move(file));
}

Result<std::shared_ptr<const Adapter>> Adapter::read(Gguf file) {
  const auto adapter = std::make_shared<Adapter>();
  adapter->metadata_ = std::move(file.metadata);
  GANGLION_TRY(adapter->read_settings());
  for (const auto& [name, tensor] : file.tensors) {
    const bool is_down = name.ends_with(kDownSuffix);
    if (!is_down && !name.ends_with(kUpSuffix))
      return invalid("tensor {} is not part of a LoRA pair", name);
    const std::string stem = name.substr(0, name.size() - kDownSuffix.size());
    const auto other = file.tensors.find(stem + std::string(is_down ? kUpSuffix : kDownSuffix));
    if (other == file.tensors.end()) return invalid("tensor {} lacks its other half", name);
    if (!is_down) continue;
    auto pair = read_pair(tensor, other->second, adapter->alpha_);
    if (!pair.ok()) return pair.status().within(stem);
    adapter->corrections_.emplace(stem, *std::move(pair));
  }
  return std::shared_ptr<const Adapter>(adapter);
}

Result<std::shared_ptr<const Adapter>> Adapter::load(const std::string& path) {
  GANGLION_ASSIGN(const MappedFile file, MappedFile::open(path));
  auto adapter = parse(file.bytes());
  if (!adapter.ok()) return adapter.status().within(path);
  return adapter;
}

Status Adapter::read_settings() {
  const auto* type = metadata_.find<std::string>("adapter.type");
  if (type == nullptr || *type != "lora") return invalid("not a LoRA adapter");
  GANGLION_ASSIGN(alpha_, metadata_.number("adapter.lora.alpha"));
  if (std::abs(alpha_) > 1e6) return invalid("adapter.lora.alpha is out of range: {}", alpha_);
  if (metadata_.has("ganglion.adapter.layers")) {
    GANGLION_ASSIGN(layers_, metadata_.integer("ganglion.adapter.layers"));
    if (layers_ == size_t{0}) return invalid("ganglion.adapter.layers is 0");
  }
  if (metadata_.has("ganglion.adapter.base_fingerprint")) {
    GANGLION_ASSIGN(base_fingerprint_, metadata_.integer("ganglion.adapter.base_fingerprint"));
  }
  return {};
}

Status Adapter::fits(const Model& model) const {
  const Shape& shape = model.shape();
  if (const auto made_for = metadata_.text("general.architecture");
      made_for.ok() && *made_for != shape.architecture) {
    return invalid("the adapter is for a {} model, not {}", *made_for, shape.architecture);
  }
  if (base_fingerprint_ && *base_fingerprint_ != model.fingerprint()) {
    return invalid("the adapter was trained on another model (fingerprint {:016x}, not {:016x})",
                   *base_fingerprint_, model.fingerprint());
  }
  if (layers_ && *layers_ > shape.layers) {
    return invalid("the adapter runs {} layers and the model has {}", *layers_, shape.layers);
  }
  size_t matched = 0;
  for (size_t layer = 0; layer < shape.layers; ++layer) {
    for (size_t projection = 0; projection < kProjections; ++projection) {
      const LowRank* pair = find(layer, projection);
      if (pair == nullptr) continue;
      if (pair->inputs != input_width(shape, projection) ||
          pair->outputs != output_width(shape, projection)) {
        return invalid("the adapter's {} has another shape than the model's",
                       projection_name(layer, projection));
      }
      ++matched;
    }
  }
  if (matched != corrections_.size()) {
    return invalid("the adapter changes {} tensors that are not projections of the model's layers",
                   corrections_.size() - matched);
  }
  return {};
}

const LowRank* Adapter::find(size_t layer, size_t projection) const {
  const auto entry = corrections_.find(projection_name(layer, projection));
  return entry == corrections_.end() ? nullptr : &entry->second;
}

}  // namespace ganglion::llm
