#pragma once

#include <chrono>
#include <map>
#include <optional>

#include "llm/format/gguf.h"
#include "llm/text/conversation.h"
#include "models/ollama/layer_store.h"

namespace ganglion::models {

// What a listing says of the weights.
struct ModelDetails {
  std::string family;
  std::string parameter_size;  // "134.52M"
  std::string quantization;    // "Q8_0"

  static ModelDetails of(const llm::Gguf& file);
  static Result<ModelDetails> of_file(const std::string& path);
};

uint64_t parameter_count(const llm::Gguf& file);

// Changes when the file is replaced or written, and is the same for each link to it. Empty if the
// file is missing.
std::string file_stamp(const std::string& path);

// All that a name stands for. A plain GGUF file has only the first group.
struct ModelCard {
  std::string name;    // Always with a tag.
  std::string path;    // Of the manifest, or else of the GGUF file.
  std::string stamp;   // Of that file.
  std::string digest;  // 64 digits that change with anything here.
  uint64_t bytes = 0;
  std::chrono::system_clock::time_point modified;
  std::string weights_path;
  std::string weights_stamp;  // Covers the adapter too.

  std::optional<LayerStore> store;
  Manifest manifest;
  std::optional<ModelDetails> details;
  std::string adapter_path;
  std::string go_template;
  std::string system;
  std::vector<llm::Message> messages;
  std::vector<std::string> licenses;
  std::string parameters = "{}";  // A JSON object, which the next two come from.
  std::map<std::string, double, std::less<>> numbers;
  std::vector<std::string> stops;

  static Result<ModelCard> of_file(const OllamaName& name, const std::string& path);
  static Result<ModelCard> of_manifest(const LayerStore& store, const OllamaName& name);

  std::optional<double> number(std::string_view parameter) const;
};

}  // namespace ganglion::models
