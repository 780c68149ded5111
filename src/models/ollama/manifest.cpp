#include "models/ollama/manifest.h"

#include "base/json_text.h"
#include "base/text.h"
#include "models/hub/download.h"
#include "models/json.h"

namespace ganglion::models {
namespace {

constexpr std::string_view kLayerPrefix = "application/vnd.ollama.image.";
constexpr size_t kMaxLayers = 4096;

Result<ManifestLayer> read_layer(const Json& entry) {
  const std::string type = entry["mediaType"].text();
  ManifestLayer layer{type.starts_with(kLayerPrefix) ? type.substr(kLayerPrefix.size()) : type};
  GANGLION_ASSIGN(layer.sha256, digits_of_digest(entry["digest"].text()));
  layer.size = entry["size"].count().value_or(UINT64_MAX);
  if (layer.size > kMaxFileBytes) return invalid("a layer has no valid size");
  return layer;
}

std::string json_of(const ManifestLayer& layer, std::string_view type) {
  return JsonObject()
      .add("mediaType", type)
      .add("digest", layer.digest())
      .add("size", layer.size)
      .str();
}

}  // namespace

Result<std::string> digits_of_digest(std::string_view digest) {
  const std::string lower = ascii_lowercase(digest);
  if ((lower.starts_with("sha256:") || lower.starts_with("sha256-")) &&
      lower.size() == 7 + kSha256Digits &&
      lower.find_first_not_of("0123456789abcdef", 7) == std::string::npos) {
    return lower.substr(7);
  }
  return invalid("invalid digest format '{}'", printable(digest.substr(0, 80)));
}

Result<Manifest> Manifest::parse(std::string_view json) {
  if (json.size() > kMaxManifestBytes) return invalid("the manifest is too large");
  GANGLION_ASSIGN(const Json document, Json::parse(json));
  if (document["schemaVersion"].count() != 2)
    return failure(Code::kUnsupported, "the manifest is not of schema version 2");
  Manifest manifest;
  GANGLION_ASSIGN(manifest.config, read_layer(document["config"]));
  for (const Json& entry : document["layers"].elements()) {
    if (manifest.layers.size() == kMaxLayers) return invalid("the manifest has too many layers");
    GANGLION_ASSIGN(manifest.layers.emplace_back(), read_layer(entry));
  }
  return manifest;
}

std::string Manifest::json() const {
  std::vector<std::string> entries;
  for (const ManifestLayer& layer : layers) {
    const bool is_ollamas = layer.kind.find('/') == std::string::npos;
    entries.push_back(
        json_of(layer, is_ollamas ? std::string(kLayerPrefix) + layer.kind : layer.kind));
  }
  return JsonObject()
      .add("schemaVersion", 2)
      .add("mediaType", kManifestMediaType)
      .raw("config", json_of(config, "application/vnd.docker.container.image.v1+json"))
      .raw("layers", json_list(entries))
      .str();
}

const ManifestLayer* Manifest::find(std::string_view kind) const {
  for (auto layer = layers.rbegin(); layer != layers.rend(); ++layer) {
    if (layer->kind == kind) return &*layer;
  }
  return nullptr;
}

std::vector<ManifestLayer> Manifest::blobs() const {
  std::vector<ManifestLayer> all{config};
  all.insert(all.end(), layers.begin(), layers.end());
  return all;
}

}  // namespace ganglion::models
