#include "models/ollama/create.h"

#include <algorithm>

#include "base/json_text.h"
#include "llm/adapter.h"
#include "llm/model.h"
#include "llm/text/json_value.h"
#include "models/hub/checksum.h"
#include "models/ollama/go_template.h"

namespace ganglion::models {
namespace {

constexpr size_t kMaxTextBytes = 1 << 20;

Result<ManifestLayer> uploaded(const LayerStore& store, std::string kind,
                               const std::string& sha256) {
  const auto size = store.blob_size(sha256);
  if (!size) return invalid("the blob sha256:{} has not been uploaded", sha256);
  return ManifestLayer{std::move(kind), sha256, *size};
}

Result<Manifest> layers_of_base(const LayerStore& store, const ModelCard& base) {
  if (base.store) {
    for (const ManifestLayer& blob : base.manifest.blobs())
      GANGLION_TRY(store.adopt_blob(base.store->blob_path(blob.sha256), blob.sha256));
    return base.manifest;
  }
  GANGLION_ASSIGN(const MappedFile file, MappedFile::open(base.weights_path));
  const ManifestLayer weights{"model", sha256(file.bytes()), file.bytes().size()};
  GANGLION_TRY(store.adopt_blob(base.weights_path, weights.sha256));
  return Manifest{{}, {weights}};
}

Result<std::string> merged_parameters(const std::string& base, const std::string& added) {
  // Of two members with one name, the last counts.
  std::string members;
  for (const std::string& json : {base, added}) {
    GANGLION_ASSIGN(const llm::JsonValue value, llm::parse_json(json));
    if (!value.truthy()) continue;
    if (value.as<llm::jinja::Dict>() == nullptr) return invalid("parameters must be an object");
    const std::string object = value.json(llm::JsonValue::kCompact);
    members += (members.empty() ? "" : ",") + object.substr(1, object.size() - 2);
  }
  GANGLION_ASSIGN(const llm::JsonValue merged, llm::parse_json('{' + members + '}'));
  return merged.json(llm::JsonValue::kCompact);
}

std::string messages_json(const std::vector<llm::Message>& messages) {
  std::vector<std::string> items;
  items.reserve(messages.size());
  for (const llm::Message& message : messages)
    items.push_back(JsonObject().add("role", message.role).add("content", message.content).str());
  return items.empty() ? "" : json_list(items);
}

// Replaces the layer of that kind, or for a licence the same text.
void put(Manifest& manifest, const ManifestLayer& layer) {
  std::erase_if(manifest.layers, [&](const ManifestLayer& old) {
    return old.kind == layer.kind && (layer.kind != "license" || old.sha256 == layer.sha256);
  });
  manifest.layers.push_back(layer);
}

Status put_texts(const LayerStore& store, const ModelCard* base, const CreateRequest& request,
                 Manifest& manifest) {
  std::vector<std::pair<std::string, std::string>> texts{
      {"template", request.go_template},
      {"system", request.system},
      {"messages", messages_json(request.messages)}};
  for (const std::string& license : request.licenses) texts.emplace_back("license", license);
  if (!request.parameters.empty()) {
    GANGLION_ASSIGN(
        texts.emplace_back("params", "").second,
        merged_parameters(base != nullptr ? base->parameters : "{}", request.parameters));
  }
  for (const auto& [kind, text] : texts) {
    if (text.size() > kMaxTextBytes)
      return invalid("the {} layer is over {} bytes", kind, kMaxTextBytes);
    if (text.empty()) continue;
    GANGLION_ASSIGN(const ManifestLayer layer, store.add_blob(kind, text));
    put(manifest, layer);
  }
  return {};
}

Result<ManifestLayer> add_config(const LayerStore& store, const Manifest& manifest) {
  GANGLION_ASSIGN(const ModelDetails details,
                  ModelDetails::of_file(store.blob_path(manifest.find("model")->sha256)));
  return store.add_blob("config", JsonObject()
                                      .add("model_format", "gguf")
                                      .add("model_family", details.family)
                                      .raw("model_families", json_strings({details.family}))
                                      .add("model_type", details.parameter_size)
                                      .add("file_type", details.quantization)
                                      .str());
}

Status check_loads(const LayerStore& store, const Manifest& manifest) {
  GANGLION_ASSIGN(MappedFile file,
                  MappedFile::open(store.blob_path(manifest.find("model")->sha256)));
  GANGLION_ASSIGN(const auto model, llm::Model::read(std::move(file)));
  const ManifestLayer* layer = manifest.find("adapter");
  if (layer == nullptr) return {};
  GANGLION_ASSIGN(const auto adapter, llm::Adapter::load(store.blob_path(layer->sha256)));
  return adapter->fits(*model);
}

}  // namespace

Result<Manifest> create_layers(const LayerStore& store, const ModelCard* base,
                               const CreateRequest& request) {
  GANGLION_TRY(GoTemplate::parse(request.go_template).status());
  Manifest manifest;
  if (base != nullptr) {
    GANGLION_ASSIGN(manifest, layers_of_base(store, *base));
  } else if (request.weights.empty()) {
    return invalid("neither 'from' or 'files' was specified");
  } else {
    GANGLION_ASSIGN(manifest.layers.emplace_back(), uploaded(store, "model", request.weights));
  }
  if (!request.adapter.empty()) {
    GANGLION_ASSIGN(const ManifestLayer layer, uploaded(store, "adapter", request.adapter));
    put(manifest, layer);
  }
  if (base == nullptr || !request.adapter.empty()) GANGLION_TRY(check_loads(store, manifest));
  GANGLION_TRY(put_texts(store, base, request, manifest));
  if (manifest.config.sha256.empty()) {
    GANGLION_ASSIGN(manifest.config, add_config(store, manifest));
  }
  return manifest;
}

}  // namespace ganglion::models
