#include "models/recipe.h"

#include <charconv>
#include <cmath>

#include "models/shrink/rewrite.h"

namespace ganglion::models {
namespace {

constexpr std::string_view kLayersKey = "ganglion.recipe.layers";
constexpr std::string_view kCopiedPrefix = "ganglion.decision.";
constexpr std::string_view kImportanceSuffix = ".weight.in_sum2";
constexpr size_t kMaxLayers = 256;

Result<std::vector<float>> read_vector(const llm::Tensor& tensor) {
  if (tensor.type != llm::TensorType::kF32 || tensor.rows != 1)
    return invalid("it is not an F32 vector");
  return tensor.to_floats();
}

Status read_channels(const std::string& name, const llm::Tensor& tensor, Edits& edits) {
  uint32_t layer = 0;
  std::from_chars(name.data() + std::string_view("blk.").size(), name.data() + name.size(), layer);
  if (name != fmt::format("blk.{}.ffn_keep", layer)) return invalid("it names no layer");
  GANGLION_ASSIGN(const std::vector<float> indices, read_vector(tensor));
  for (const float index : indices) {
    if (!(index >= 0 && index < 0x1p24F) || index != std::floor(index))
      return invalid("{} is not a channel's index", index);
    edits.channels[layer].push_back(static_cast<uint32_t>(index));
  }
  return {};
}

Status read_importance(const std::string& name, const llm::Tensor& tensor, Edits& edits) {
  const std::string projection = name.substr(0, name.size() - kImportanceSuffix.size());
  GANGLION_ASSIGN(edits.importance[projection], read_vector(tensor));
  return {};
}

// Leaves in `file` only what a plain adapter has.
Status take_tensors(llm::Gguf& file, Edits& edits) {
  std::map<std::string, llm::Tensor> others;
  for (const auto& [name, tensor] : file.tensors) {
    if (name.ends_with(".ffn_keep")) {
      GANGLION_TRY(read_channels(name, tensor, edits).within("tensor " + name));
    } else if (name.ends_with(kImportanceSuffix)) {
      GANGLION_TRY(read_importance(name, tensor, edits).within("tensor " + name));
    } else {
      others.emplace(name, tensor);
    }
  }
  file.tensors = std::move(others);
  return {};
}

Result<Selection> read_layers(const llm::Adapter& adapter) {
  const size_t leading = adapter.layers().value_or(0);
  if (leading > kMaxLayers) return invalid("ganglion.adapter.layers is above {}", kMaxLayers);
  const Selection first_layers = selected({}, leading);
  if (!adapter.metadata().has(kLayersKey)) return first_layers;
  const auto* listed = adapter.metadata().find<std::vector<int32_t>>(kLayersKey);
  if (listed == nullptr || listed->empty()) return invalid("{} is not a list of int32", kLayersKey);
  for (const int32_t layer : *listed) {
    if (layer < 0) return invalid("{} holds {}", kLayersKey, layer);
  }
  Selection layers(listed->begin(), listed->end());
  if (leading != 0 && layers != first_layers)
    return invalid("{} contradicts ganglion.adapter.layers", kLayersKey);
  return layers;
}

}  // namespace

Result<Recipe> Recipe::parse(std::span<const uint8_t> bytes) {
  GANGLION_ASSIGN(llm::Gguf file, llm::parse_gguf(bytes));
  Recipe recipe;
  Edits& edits = recipe.edits_;
  GANGLION_TRY(take_tensors(file, edits));
  GANGLION_ASSIGN(edits.adapter, llm::Adapter::read(std::move(file)));
  GANGLION_ASSIGN(edits.layers, read_layers(*edits.adapter));
  for (const auto& [key, value] : edits.adapter->metadata().entries()) {
    if (key.starts_with(kCopiedPrefix)) edits.metadata.set(key, value);
  }
  edits.metadata.set(std::string(kTunedKey), true);
  GANGLION_TRY(edits.check());
  return recipe;
}

Result<Recipe> Recipe::load(const std::string& path) {
  GANGLION_ASSIGN(const MappedFile file, MappedFile::open(path));
  auto recipe = parse(file.bytes());
  if (!recipe.ok()) return recipe.status().within(path);
  return recipe;
}

Status Recipe::fits(const llm::Model& base) const {
  // Merging leaves the fingerprint as it was, so it cannot tell a result from its base.
  if (base.is_tuned_to_decide())
    return failure(Code::kMismatch, "a recipe has already been applied to this model");
  return edits_.check(base).within("the recipe does not fit");
}

Status Recipe::apply(const std::string& base_path, std::string_view tag, const llm::ByteSink& sink,
                     const Progress& progress) const {
  Edits edits = edits_;
  GANGLION_ASSIGN(edits.type, FileType::named(tag));
  GANGLION_ASSIGN(const auto base, llm::Model::load(base_path));
  GANGLION_TRY(fits(*base));
  llm::ThreadPool pool;
  return rewrite(*base, edits, pool, sink, progress);
}

}  // namespace ganglion::models
