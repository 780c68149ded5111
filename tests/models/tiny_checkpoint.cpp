#include "tiny_checkpoint.h"

#include <filesystem>

namespace ganglion::models {
namespace {

std::string tiny_weights() {
  std::string header = R"({"__metadata__": {"format": "pt"})";
  std::string data;
  const auto add = [&](const std::string& name, size_t rows) {
    const size_t begin = data.size();
    for (size_t i = 0; i < rows * 32; ++i) {
      const size_t row = i / 32;
      const float value = rows == 1 ? 1 : static_cast<float>(row) / 64;
      data.append(reinterpret_cast<const char*>(&value), sizeof value);
    }
    header += fmt::format(
        R"(, "model.{}.weight": {{"dtype": "F32", "shape": [{}32], "data_offsets": [{}, {}]}})",
        name, rows == 1 ? "" : fmt::format("{}, ", rows), begin, data.size());
  };
  add("embed_tokens", 6);
  for (const char* name : {"norm", "layers.0.input_layernorm", "layers.0.post_attention_layernorm"})
    add(name, 1);
  for (const char* name : {"self_attn.q", "self_attn.k", "self_attn.v", "self_attn.o", "mlp.gate",
                           "mlp.up", "mlp.down"}) {
    add(fmt::format("layers.0.{}_proj", name), 32);
  }
  return safetensors_file(header + "}", data);
}

}  // namespace

Files tiny_checkpoint() {
  return {
      {"config.json", R"({"model_type": "llama", "num_hidden_layers": 1, "hidden_size": 32,
          "intermediate_size": 32, "max_position_embeddings": 64, "vocab_size": 6,
          "num_attention_heads": 2, "rope_theta": 500, "tie_word_embeddings": true})"},
      {"tokenizer.json", R"({"added_tokens": [{"id": 3, "content": "<end>", "special": true}],
          "normalizer": null, "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false},
          "model": {"vocab": {"a": 0, "b": 1, "ab": 2}, "merges": [["a", "b"]]}})"},
      {"tokenizer_config.json", R"({"eos_token": "<end>", "chat_template": "{{ eos_token }}"})"},
      {"model.safetensors", tiny_weights()},
  };
}

std::string safetensors_file(const std::string& header, const std::string& data) {
  const uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof length) + header + data;
}

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  return text.replace(text.find(from), from.size(), to);
}

std::vector<std::string> files_below(const std::string& folder) {
  std::vector<std::string> paths;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file()) paths.push_back(entry.path().lexically_relative(folder));
  }
  std::sort(paths.begin(), paths.end());
  return paths;
}

}  // namespace ganglion::models
