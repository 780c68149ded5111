#include "models/model_card.h"

#include "base/file.h"
#include "base/mapped_file.h"
#include "base/text.h"
#include "models/hub/checksum.h"
#include "models/json.h"

namespace ganglion::models {
namespace {

constexpr size_t kMaxTextLayerBytes = 1 << 20;
constexpr size_t kMaxLicenses = 16;

// GGUF's general.file_type.
std::string quantization_named(uint64_t id) {
  static const std::map<uint64_t, const char*> kNames{
      {0, "F32"},     {1, "F16"},   {2, "Q4_0"},    {3, "Q4_1"},    {7, "Q8_0"},
      {8, "Q5_0"},    {9, "Q5_1"},  {14, "Q4_K_S"}, {15, "Q4_K_M"}, {16, "Q5_K_S"},
      {17, "Q5_K_M"}, {18, "Q6_K"}, {32, "BF16"}};
  return kNames.contains(id) ? kNames.at(id) : "unknown";
}

Result<ModelCard> start_card(const OllamaName& name, const std::string& path) {
  struct stat facts {};
  if (stat(path.c_str(), &facts) != 0) return errno_failure("cannot open " + path);
  return ModelCard{.name = name.text(),
                   .path = path,
                   .stamp = file_stamp(path),
                   .bytes = static_cast<uint64_t>(facts.st_size),
                   .modified = std::chrono::system_clock::from_time_t(facts.st_mtim.tv_sec) +
                               std::chrono::nanoseconds(facts.st_mtim.tv_nsec)};
}

Status read_layer(ModelCard& card, const ManifestLayer& layer) {
  const std::string path = card.store->blob_path(layer.sha256);
  const auto text = [&] { return read_file(path, kMaxTextLayerBytes); };
  if (layer.kind == "model") {
    card.weights_path = path;
  } else if (layer.kind == "adapter") {
    card.adapter_path = path;
  } else if (layer.kind == "template" || layer.kind == "prompt") {
    GANGLION_ASSIGN(card.go_template, text());
  } else if (layer.kind == "system") {
    GANGLION_ASSIGN(card.system, text());
  } else if (layer.kind == "license" && card.licenses.size() < kMaxLicenses) {
    GANGLION_ASSIGN(card.licenses.emplace_back(), text());
  } else if (layer.kind == "params") {
    GANGLION_ASSIGN(card.parameters, text());
  } else if (layer.kind == "messages") {
    GANGLION_ASSIGN(const std::string json, text());
    GANGLION_ASSIGN(const Json messages, Json::parse(json));
    card.messages.clear();
    for (const Json& message : messages.elements())
      card.messages.push_back({message["role"].text(), message["content"].text()});
  }
  return {};
}

Status read_manifest(ModelCard& card) {
  GANGLION_ASSIGN(const std::string json, read_file(card.path, kMaxManifestBytes));
  GANGLION_ASSIGN(card.manifest, Manifest::parse(json));
  card.digest = sha256(as_byte_span(json));
  card.bytes = card.manifest.config.size;
  for (const ManifestLayer& layer : card.manifest.layers) {
    card.bytes += layer.size;
    GANGLION_TRY(read_layer(card, layer));
  }
  if (card.weights_path.empty()) return failure(Code::kUnsupported, "it has no GGUF weights");
  card.weights_stamp = file_stamp(card.weights_path);
  if (card.weights_stamp.empty()) return invalid("{} is missing", card.weights_path);
  if (!card.adapter_path.empty()) card.weights_stamp += "+" + file_stamp(card.adapter_path);

  GANGLION_ASSIGN(const Json parameters, Json::parse(card.parameters));
  for (const auto& [key, value] : parameters.members()) {
    if (const auto number = value.number()) card.numbers[key] = *number;
  }
  for (const Json& stop : parameters["stop"].elements()) card.stops.push_back(stop.text());

  GANGLION_ASSIGN(
      const std::string text,
      read_file(card.store->blob_path(card.manifest.config.sha256), kMaxTextLayerBytes));
  GANGLION_ASSIGN(const Json config, Json::parse(text));
  card.details = {config["model_family"].text(), config["model_type"].text(),
                  config["file_type"].text()};
  return {};
}

}  // namespace

uint64_t parameter_count(const llm::Gguf& file) {
  uint64_t count = 0;
  for (const auto& [name, tensor] : file.tensors) count += tensor.rows * tensor.columns;
  return count;
}

ModelDetails ModelDetails::of(const llm::Gguf& file) {
  const auto count = static_cast<double>(parameter_count(file));
  const auto* family = file.metadata.find<std::string>("general.architecture");
  const auto type = file.metadata.integer("general.file_type");
  return {family != nullptr ? *family : "",
          count >= 1e9   ? fmt::format("{:.1f}B", count / 1e9)
          : count >= 1e6 ? fmt::format("{:.2f}M", count / 1e6)
                         : fmt::format("{:.0f}K", count / 1e3),
          quantization_named(type.ok() ? *type : UINT64_MAX)};
}

Result<ModelDetails> ModelDetails::of_file(const std::string& path) {
  GANGLION_ASSIGN(const MappedFile file, MappedFile::open(path));
  GANGLION_ASSIGN(const llm::Gguf gguf, llm::parse_gguf(file.bytes()));
  return of(gguf);
}

std::string file_stamp(const std::string& path) {
  struct stat facts {};
  if (stat(path.c_str(), &facts) != 0) return "";
  return fmt::format("{:x}-{:x}-{:x}-{:x}.{:x}", facts.st_dev, facts.st_ino, facts.st_size,
                     facts.st_mtim.tv_sec, facts.st_mtim.tv_nsec);
}

Result<ModelCard> ModelCard::of_file(const OllamaName& name, const std::string& path) {
  GANGLION_ASSIGN(ModelCard card, start_card(name, path));
  card.weights_path = path;
  card.weights_stamp = card.stamp;
  // Hashing the content would take seconds for each listing.
  card.digest = sha256(as_byte_span(card.stamp));
  return card;
}

Result<ModelCard> ModelCard::of_manifest(const LayerStore& store, const OllamaName& name) {
  GANGLION_ASSIGN(ModelCard card, start_card(name, store.manifest_path(name)));
  card.store = store;
  GANGLION_TRY(read_manifest(card).within("model " + card.name));
  return card;
}

std::optional<double> ModelCard::number(std::string_view parameter) const {
  const auto found = numbers.find(parameter);
  return found == numbers.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace ganglion::models
