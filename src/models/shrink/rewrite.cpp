#include "models/shrink/rewrite.h"

#include "llm/transformer/projection.h"
#include "models/model_writer.h"
#include "models/shrink/tensor_rewrite.h"
#include "models/shrink/vocabulary_trim.h"

namespace ganglion::models {
namespace {

using llm::TensorType;

// Keys about how the source was stored or made, which would be wrong in the result.
bool is_stale(const std::string& key, const llm::Metadata::Value& value) {
  return key == "general.alignment" || key.starts_with("split.") || key.starts_with("quantize.") ||
         std::holds_alternative<std::monostate>(value);
}

llm::Metadata edited_metadata(const llm::Metadata& source, const llm::Shape& shape,
                              const Edits& edits) {
  llm::Metadata metadata;
  for (const auto& [key, value] : source.entries()) {
    if (!is_stale(key, value)) metadata.set(key, value);
  }
  for (const auto& [key, value] : edits.metadata.entries()) metadata.set(key, value);
  const auto resize = [&](const std::string& key, const Selection& kept) {
    metadata.set(shape.architecture + key, static_cast<uint32_t>(kept.size()));
    metadata.erase("general.size_label");
  };
  if (!edits.layers.empty()) resize(".block_count", edits.layers);
  if (!edits.channels.empty())
    resize(".feed_forward_length", edits.channels.at(selected(edits.layers, shape.layers).front()));
  if (!edits.tokens.empty()) {
    resize(".vocab_size", edits.tokens);
    keep_tokens(edits.tokens, metadata);
  }
  if (edits.type) {
    metadata.set("general.file_type", edits.type->id);
    metadata.set("general.quantization_version", uint32_t{2});
  }
  return metadata;
}

// The result's tensors in file order.
class Plan {
 public:
  Plan(const llm::Model& model, const llm::Gguf& source, const Edits& edits, llm::ThreadPool& pool)
      : model_(model), source_(source), edits_(edits), pool_(pool) {
    const bool tied = !source.tensors.contains("output.weight");
    add_token_rows("token_embd.weight", tied);
    const Selection layers = selected(edits.layers, model.shape().layers);
    for (size_t place = 0; place < layers.size(); ++place)
      add_layer(layers[place], place, layers.size());
    add_vector("output_norm.weight", "output_norm.weight");
    add_vector(llm::kRopeDivisors, llm::kRopeDivisors);
    if (!tied) add_token_rows("output.weight", true);
  }

  const std::vector<llm::TensorSource>& tensors() const { return tensors_; }

 private:
  TensorRewrite unchanged(const std::string& name) const {
    const llm::Tensor& tensor = source_.tensors.at(name);
    return {tensor, tensor.type};
  }

  void add(const std::string& name, TensorRewrite tensor) {
    tensor.type = type_that_fits(tensor.type, tensor.column_count());
    tensors_.push_back({name, tensor.type, tensor.row_count(), tensor.column_count(),
                        [this, tensor](std::span<uint8_t> out) {
                          Status status = tensor.write(out, pool_);
                          model_.file().evict(tensor.source.bytes);
                          return status;
                        }});
  }

  void add_vector(const std::string& from, const std::string& to) {
    if (source_.tensors.contains(from)) add(to, {source_.tensors.at(from), TensorType::kF32});
  }

  void add_token_rows(const std::string& name, bool is_head) {
    TensorRewrite tensor = unchanged(name);
    if (edits_.type) tensor.type = is_head ? edits_.type->head : edits_.type->usual;
    tensor.rows = edits_.tokens;
    add(name, std::move(tensor));
  }

  void add_layer(uint32_t layer, size_t place, size_t places) {
    for (size_t norm = 0; norm < llm::kNorms; ++norm)
      add_vector(llm::norm_name(layer, norm), llm::norm_name(place, norm));
    for (size_t projection = 0; projection < llm::kProjections; ++projection) {
      const std::string from = llm::projection_name(layer, projection);
      const std::string to = llm::projection_name(place, projection);
      TensorRewrite tensor = unchanged(from + ".weight");
      if (edits_.type) tensor.type = edits_.type->of_projection(projection, place, places);
      if (edits_.adapter) tensor.correction = edits_.adapter->find(layer, projection);
      if (edits_.importance.contains(from)) tensor.importance = edits_.importance.at(from);
      if (!edits_.channels.empty() && projection >= llm::kGate)
        (projection == llm::kDown ? tensor.columns : tensor.rows) = edits_.channels.at(layer);
      add(to + ".weight", std::move(tensor));
      add_vector(from + ".bias", to + ".bias");
    }
  }

  const llm::Model& model_;
  const llm::Gguf& source_;
  const Edits& edits_;
  llm::ThreadPool& pool_;
  std::vector<llm::TensorSource> tensors_;
};

}  // namespace

Status rewrite(const llm::Model& model, const Edits& edits, llm::ThreadPool& pool,
               const llm::ByteSink& sink, const Progress& progress) {
  GANGLION_TRY(edits.check(model));
  GANGLION_ASSIGN(const llm::Gguf source, llm::parse_gguf(model.file().bytes()));
  const llm::Metadata metadata = edited_metadata(source.metadata, model.shape(), edits);
  const Plan plan(model, source, edits, pool);
  return write_with_progress(metadata, plan.tensors(), sink, "writing the model", progress);
}

}  // namespace ganglion::models
