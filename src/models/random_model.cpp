#include "models/random_model.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "llm/format/layout.h"
#include "llm/format/random_blocks.h"
#include "llm/text/byte_alphabet.h"
#include "llm/text/tokenizer.h"
#include "llm/transformer/projection.h"

namespace ganglion::models {
namespace {

using llm::TensorType;

struct Dimensions {
  std::string_view name;
  std::string_view architecture;
  uint32_t layers, width, ffn_width, heads, kv_heads, head_width, vocabulary;
  bool has_own_head;
};

constexpr auto kPublished = std::to_array<Dimensions>({
    {"qwen2.5:0.5b", "qwen2", 24, 896, 4864, 14, 2, 64, 151936, false},
    {"qwen2.5:1.5b", "qwen2", 28, 1536, 8960, 12, 2, 128, 151936, false},
    {"qwen2.5:7b", "qwen2", 28, 3584, 18944, 28, 4, 128, 152064, true},
    {"qwen3:0.6b", "qwen3", 28, 1024, 3072, 16, 8, 128, 151936, false},
    {"llama3.2:1b", "llama", 16, 2048, 8192, 32, 8, 64, 128256, false},
    {"llama3.2:3b", "llama", 28, 3072, 8192, 24, 8, 128, 128256, false},
    {"llama3:8b", "llama", 32, 4096, 14336, 32, 8, 128, 128256, true},
    {"gemma:2b", "gemma", 18, 2048, 16384, 8, 1, 256, 256000, false},
    {"gemma:7b", "gemma", 28, 3072, 24576, 16, 16, 256, 256000, false},
    {"gemma2:9b", "gemma2", 42, 3584, 14336, 16, 8, 256, 256000, false},
});

// Every byte, then each earlier word of small letters with one more letter, and an end of text.
void describe_vocabulary(uint32_t size, llm::Metadata& metadata) {
  std::vector<std::string> tokens;
  std::vector<std::string> merges;
  tokens.reserve(size);
  for (int byte = 0; byte < 256; ++byte)
    tokens.push_back(llm::spell_bytes(std::string(1, static_cast<char>(byte))));
  for (size_t stem = 'a'; tokens.size() + 1 < size; stem = stem == 'z' ? 256 : stem + 1) {
    for (char letter = 'a'; letter <= 'z' && tokens.size() + 1 < size; ++letter) {
      merges.push_back(tokens[stem] + ' ' + letter);
      tokens.push_back(tokens[stem] + letter);
    }
  }
  std::vector<int32_t> kinds(tokens.size(), static_cast<int32_t>(llm::TokenKind::kNormal));
  tokens.emplace_back("<|endoftext|>");
  kinds.push_back(static_cast<int32_t>(llm::TokenKind::kControl));
  metadata.set("tokenizer.ggml.model", std::string("gpt2"));
  metadata.set("tokenizer.ggml.pre", std::string("qwen2"));
  metadata.set("tokenizer.ggml.tokens", std::move(tokens));
  metadata.set("tokenizer.ggml.token_type", std::move(kinds));
  metadata.set("tokenizer.ggml.merges", std::move(merges));
  metadata.set("tokenizer.ggml.bos_token_id", size - 1);
  metadata.set("tokenizer.ggml.eos_token_id", size - 1);
  metadata.set("tokenizer.ggml.add_bos_token", false);
}

llm::Metadata describe(const Dimensions& model, const FileType& type) {
  llm::Metadata metadata;
  const std::string architecture(model.architecture);
  metadata.set("general.architecture", architecture);
  metadata.set("general.name", fmt::format("random weights in the shape of {}", model.name));
  metadata.set("general.file_type", type.id);
  for (const auto& [key, value] : {std::pair(".block_count", model.layers),
                                   {".embedding_length", model.width},
                                   {".feed_forward_length", model.ffn_width},
                                   {".attention.head_count", model.heads},
                                   {".attention.head_count_kv", model.kv_heads},
                                   {".attention.key_length", model.head_width},
                                   {".attention.value_length", model.head_width},
                                   {".context_length", 8192}}) {
    metadata.set(architecture + key, value);
  }
  metadata.set(architecture + ".attention.layer_norm_rms_epsilon", 1e-6F);
  describe_vocabulary(model.vocabulary, metadata);
  return metadata;
}

llm::TensorSource random_tensor(std::string name, TensorType type, size_t rows, size_t columns) {
  const uint64_t seed = std::hash<std::string>()(name);
  type = type_that_fits(type, columns);
  // Unless the feed-forward outweighs the rest, the model repeats a token, and Ollama gives up.
  const float gain = name.find("ffn_") == std::string::npos ? 0.5F : 12;
  const bool is_unit = rows == 1 || name.starts_with("token_embd");
  const float size = is_unit ? 1 : gain / std::sqrt(static_cast<float>(columns));
  return {std::move(name), type, rows, columns, [=](std::span<uint8_t> bytes) {
            Random random(seed);
            llm::fill_random_blocks(type, size, random, bytes);
            return Status();
          }};
}

std::vector<llm::TensorSource> tensors_of(const llm::Shape& shape, bool has_own_head,
                                          const FileType& type) {
  // Published 4-bit files keep the head in Q6_K.
  const TensorType head = llm::info(type.usual).code_bits < 8 && llm::is_quantized(type.usual)
                              ? TensorType::kQ6_K
                              : type.head;
  std::vector<llm::TensorSource> tensors{
      random_tensor("token_embd.weight", has_own_head ? type.usual : head, shape.vocabulary,
                    shape.width),
      random_tensor("output_norm.weight", TensorType::kF32, 1, shape.width)};
  if (has_own_head)
    tensors.push_back(random_tensor("output.weight", head, shape.vocabulary, shape.width));
  for (size_t layer = 0; layer < shape.layers; ++layer) {
    for (size_t norm = 0; norm < llm::kNorms; ++norm) {
      if (const size_t width = llm::norm_width(shape, norm))
        tensors.push_back(random_tensor(llm::norm_name(layer, norm), TensorType::kF32, 1, width));
    }
    for (size_t projection = 0; projection < llm::kProjections; ++projection) {
      const std::string name = llm::projection_name(layer, projection);
      const size_t rows = llm::output_width(shape, projection);
      tensors.push_back(random_tensor(name + ".weight",
                                      type.of_projection(projection, layer, shape.layers), rows,
                                      llm::input_width(shape, projection)));
      if (shape.architecture == "qwen2" && projection <= llm::kValue)
        tensors.push_back(random_tensor(name + ".bias", TensorType::kF32, 1, rows));
    }
  }
  return tensors;
}

}  // namespace

Status write_random_model(std::string_view name, const FileType& type, const llm::ByteSink& sink,
                          const Progress& progress) {
  std::vector<std::string> names;
  for (const Dimensions& model : kPublished) {
    if (names.emplace_back(model.name) != name) continue;
    const llm::Metadata metadata = describe(model, type);
    GANGLION_ASSIGN(const llm::Shape shape, llm::Shape::from_metadata(metadata));
    return write_with_progress(metadata, tensors_of(shape, model.has_own_head, type), sink,
                               "writing", progress);
  }
  return invalid("'{}' is not one of {}", name, joined(names, ", "));
}

}  // namespace ganglion::models
