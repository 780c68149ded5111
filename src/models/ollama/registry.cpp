#include "models/ollama/registry.h"

#include <fcntl.h>
#include <sys/file.h>

#include <thread>

#include "base/file.h"
#include "base/text.h"
#include "llm/model.h"
#include "models/hub/download.h"
#include "models/json.h"
#include "models/store.h"

namespace ganglion::models {
namespace {

std::string repository_url(const Registry& registry, const OllamaName& name) {
  std::string base = (registry.is_insecure ? "http://" : "https://") + name.host;
  if (ascii_lowercase(name.host) == OllamaName::kDefaultHost) {
    base = registry.mirror.empty()
               ? "https://" + name.host
               : registry.mirror.substr(0, registry.mirror.find_last_not_of('/') + 1);
  }
  return fmt::format("{}/v2/{}/{}", base, name.space, name.model);
}

// Polls, so that a pull can be cancelled while it waits for another.
Result<Descriptor> lock_file(const std::string& path, const Registry& registry) {
  for (; !registry.is_cancelled(); std::this_thread::sleep_for(std::chrono::milliseconds(50))) {
    Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
    if (!file.valid()) return errno_failure("cannot create " + path);
    if (flock(file.get(), LOCK_EX | LOCK_NB) == 0 && file.is_at(path)) return file;
  }
  return invalid("it was cancelled");
}

Status fetch_blob(const Registry& registry, const LayerStore& store, const std::string& repository,
                  const ManifestLayer& blob) {
  PullStep step{"pulling " + blob.sha256.substr(0, 12), blob.digest(), blob.size};
  const Progress progress = [&](std::string_view, uint64_t done, uint64_t) {
    step.completed = done;
    registry.report(step);
  };
  const std::string path = store.blob_path(blob.sha256);
  const std::string partial = path + ".partial";
  GANGLION_ASSIGN(const Descriptor lock, lock_file(partial, registry));
  if (store.blob_size(blob.sha256) == blob.size) {
    unlink(partial.c_str());
  } else {
    const auto have = static_cast<uint64_t>(lseek(lock.get(), 0, SEEK_END));
    GANGLION_TRY(check_disk_space(store.root(), blob.size - std::min(have, blob.size)));
    GANGLION_TRY(download_file(
        {.url = repository + "/blobs/" + blob.digest(), .is_cancelled = registry.is_cancelled},
        {"", blob.size, blob.sha256}, partial, registry.retry_pause, progress));
    if (fsync(lock.get()) != 0 || std::rename(partial.c_str(), path.c_str()) != 0)
      return errno_failure("cannot write " + path);
  }
  progress("", blob.size, blob.size);
  return {};
}

// So that a model that cannot run is refused before its weights are downloaded.
Status check_family(const std::string& config_path) {
  GANGLION_ASSIGN(const std::string text, read_file(config_path, kMaxManifestBytes));
  GANGLION_ASSIGN(const Json config, Json::parse(text));
  const std::string family = config["model_family"].text();
  return family.empty() ? Status() : llm::Shape::check_architecture(family);
}

Status pull_model(const Registry& registry, const LayerStore& store, const OllamaName& name) {
  const std::string repository = repository_url(registry, name);
  registry.report({"pulling manifest"});
  std::string json;
  GANGLION_TRY(with_retries(registry.retry_pause, [&]() -> Status {
    GANGLION_ASSIGN(json, http_fetch({.url = repository + "/manifests/" + name.tag,
                                      .accept = std::string(kManifestMediaType),
                                      .is_cancelled = registry.is_cancelled}));
    return {};
  }));
  GANGLION_ASSIGN(const Manifest manifest, Manifest::parse(json));
  const ManifestLayer* weights = manifest.find("model");
  if (weights == nullptr) return failure(Code::kUnsupported, "it has no GGUF weights");
  GANGLION_TRY(make_folder(store.root() + "/blobs"));
  GANGLION_TRY(fetch_blob(registry, store, repository, manifest.config));
  GANGLION_TRY(check_family(store.blob_path(manifest.config.sha256)));
  for (const ManifestLayer& layer : manifest.layers)
    GANGLION_TRY(fetch_blob(registry, store, repository, layer).within(layer.digest()));
  registry.report({"verifying sha256 digest"});
  GANGLION_ASSIGN(MappedFile file, MappedFile::open(store.blob_path(weights->sha256)));
  GANGLION_TRY(llm::Model::read(std::move(file)).status());
  registry.report({"writing manifest"});
  return store.commit(name, json);
}

}  // namespace

Status Registry::pull(const LayerStore& store, const OllamaName& name) const {
  return pull_model(*this, store, name).within("cannot pull " + name.text());
}

}  // namespace ganglion::models
