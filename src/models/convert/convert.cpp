#include "models/convert/convert.h"

#include "base/mapped_file.h"
#include "llm/format/quantize_fitted.h"
#include "llm/transformer/projection.h"
#include "models/convert/describe.h"
#include "models/convert/safetensors.h"
#include "models/model_writer.h"

namespace ganglion::models {
namespace {

using llm::TensorType;
using Tensors = std::map<std::string, llm::Tensor>;

constexpr std::array<std::string_view, llm::kProjections> kModuleNames{
    "self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj", "self_attn.o_proj",
    "mlp.gate_proj",    "mlp.up_proj",      "mlp.down_proj"};

// transformers rotates element i of a head with i + width / 2; GGUF's llama keeps the two adjacent.
// This gives the source of one of the latter. A `head_width` of 0 leaves the order alone.
size_t source_index(size_t index, size_t head_width) {
  if (head_width == 0) return index;
  const size_t within = index % head_width;
  return index - within + within / 2 + within % 2 * (head_width / 2);
}

Status encode(const llm::Tensor& source, TensorType type, size_t head_width,
              std::span<uint8_t> out) {
  // A vector is reordered element by element, as a column.
  const llm::Tensor matrix =
      source.rows > 1 ? source : llm::Tensor{source.type, source.columns, 1, source.bytes};
  if (head_width != 0 && matrix.rows % head_width != 0)
    return invalid("it is not a whole number of heads");
  std::vector<float> row(matrix.columns);
  for (size_t index = 0; index < matrix.rows; ++index) {
    llm::dequantize(matrix.type, matrix.row(source_index(index, head_width)), row);
    GANGLION_TRY(
        llm::quantize_fitted(type, row, {}, &out[index * llm::byte_size(type, row.size())]));
  }
  return {};
}

llm::TensorSource vector_source(const std::string& name, std::vector<float> values) {
  const size_t size = values.size();
  return {name, TensorType::kF32, 1, size, [held = std::move(values)](std::span<uint8_t> out) {
            return llm::quantize_fitted(TensorType::kF32, held, {}, out.data());
          }};
}

// Moves tensors from a checkpoint's set to the GGUF's list. Whether they suit the shape is for the
// engine's loader to say.
struct Plan {
  Tensors unplaced;
  std::vector<llm::TensorSource> placed;

  void place(const std::string& from, const std::string& to, TensorType type,
             size_t head_width = 0) {
    const auto node = unplaced.extract(from);
    if (node.empty()) return;
    const llm::Tensor source = node.mapped();
    if (source.rows == 1) type = TensorType::kF32;
    type = type_that_fits(type, source.columns);
    placed.push_back({to, type, source.rows, source.columns, [=](std::span<uint8_t> out) {
                        return encode(source, type, head_width, out);
                      }});
  }

  // transformers stores Gemma's norms as their distance from 1.
  void place_norm(const llm::Shape& shape, const std::string& from, const std::string& to) {
    const auto node = unplaced.extract(from);
    if (node.empty()) return;
    std::vector<float> values = node.mapped().to_floats();
    if (shape.is_gemma) {
      for (float& value : values) value += 1;
    }
    placed.push_back(vector_source(to, std::move(values)));
  }

  void place_layer(const llm::Shape& shape, size_t layer, const FileType& type) {
    const std::string from = fmt::format("model.layers.{}.", layer);
    const std::array<const char*, llm::kNorms> norms{
        "input_layernorm",
        shape.norms_branches ? "pre_feedforward_layernorm" : "post_attention_layernorm",
        "self_attn.q_norm",
        "self_attn.k_norm",
        "post_attention_layernorm",
        "post_feedforward_layernorm"};
    for (size_t norm = 0; norm < llm::kNorms; ++norm) {
      if (llm::norm_width(shape, norm) != 0)
        place_norm(shape, from + norms[norm] + ".weight", llm::norm_name(layer, norm));
    }
    unplaced.erase(from + "self_attn.rotary_emb.inv_freq");
    for (size_t projection = 0; projection < llm::kProjections; ++projection) {
      const bool reordered = projection <= llm::kKey && !shape.rope_pairs_halves;
      for (const char* part : {".weight", ".bias"}) {
        place(fmt::format("{}{}{}", from, kModuleNames[projection], part),
              llm::projection_name(layer, projection) + part,
              type.of_projection(projection, layer, shape.layers),
              reordered ? shape.head_width : 0);
      }
    }
  }
};

Result<std::vector<llm::TensorSource>> plan_tensors(Tensors tensors, const llm::Shape& shape,
                                                    const FileType& type, bool tied) {
  if (tied) tensors.erase("lm_head.weight");
  if (!tied && !tensors.contains("lm_head.weight"))
    return invalid("tensor lm_head.weight is missing");
  Plan plan{std::move(tensors)};
  plan.place("model.embed_tokens.weight", "token_embd.weight", tied ? type.head : type.usual);
  for (size_t layer = 0; layer < shape.layers; ++layer) plan.place_layer(shape, layer, type);
  plan.place_norm(shape, "model.norm.weight", "output_norm.weight");
  plan.place("lm_head.weight", "output.weight", type.head);
  if (!plan.unplaced.empty()) {
    return failure(Code::kUnsupported, "tensor {} belongs to a feature that is not supported",
                   plan.unplaced.begin()->first);
  }
  return std::move(plan.placed);
}

}  // namespace

Status convert(const Checkpoint& checkpoint, const FileType& type, const llm::ByteSink& sink,
               const Progress& progress) {
  GANGLION_ASSIGN(llm::Metadata metadata, describe(checkpoint));
  GANGLION_ASSIGN(const llm::Shape shape, llm::Shape::from_metadata(metadata));
  GANGLION_ASSIGN(const Json config, checkpoint.read_json("config.json"));
  metadata.set("general.type", std::string("model"));
  metadata.set("general.quantization_version", uint32_t{2});
  metadata.set("general.file_type", type.id);

  std::vector<MappedFile> files;
  Tensors tensors;
  for (const auto& [name, path] : checkpoint.paths) {
    if (!Checkpoint::is_weights(name)) continue;
    GANGLION_ASSIGN(files.emplace_back(), MappedFile::open(path));
    auto shard = parse_safetensors(files.back().bytes());
    if (!shard.ok()) return shard.status().within(name);
    tensors.merge(*shard);
    if (!shard->empty())
      return invalid("tensor {} is in more than one file", shard->begin()->first);
  }
  if (files.empty()) return failure(Code::kNotFound, "model.safetensors is missing");
  const Json tie = config["tie_word_embeddings"];
  GANGLION_ASSIGN(auto sources, plan_tensors(std::move(tensors), shape, type,
                                             tie.is_null() ? shape.is_gemma : tie.is_true()));
  GANGLION_ASSIGN(auto divisors, rope_divisors(config, shape));
  if (!divisors.empty()) sources.push_back(vector_source(llm::kRopeDivisors, std::move(divisors)));
  return write_with_progress(metadata, sources, sink, fmt::format("converting to {}", type.tag),
                             progress);
}

}  // namespace ganglion::models
