#include "models/ollama/layer_store.h"

#include <filesystem>
#include <set>

#include "base/file.h"
#include "base/mapped_file.h"
#include "models/hub/checksum.h"
#include "models/store.h"

namespace ganglion::models {
namespace {

namespace fs = std::filesystem;

constexpr std::time_t kUnusedSeconds = 24 * 3600;

std::vector<fs::path> entries_of(const fs::path& folder) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    entries.push_back(entry->path());
  }
  return entries;
}

// The change time, since a new link to an old file must count as new.
bool is_old(const fs::path& path) {
  struct stat facts {};
  return stat(path.c_str(), &facts) == 0 && facts.st_ctime + kUnusedSeconds < std::time(nullptr);
}

}  // namespace

std::vector<OllamaName> LayerStore::names() const {
  std::vector<OllamaName> found;
  for (const fs::path& host : entries_of(root_ + "/manifests")) {
    for (const fs::path& space : entries_of(host)) {
      for (const fs::path& model : entries_of(space)) {
        for (const fs::path& tag : entries_of(model)) {
          OllamaName name{host.filename(), space.filename(), model.filename(), tag.filename()};
          if (OllamaName::parse(name.text()).ok()) found.push_back(std::move(name));
        }
      }
    }
  }
  return found;
}

std::optional<OllamaName> LayerStore::find(const OllamaName& name) const {
  if (access(manifest_path(name).c_str(), F_OK) == 0) return name;
  for (OllamaName& each : names()) {
    if (each.key() == name.key()) return std::move(each);
  }
  return std::nullopt;
}

std::string LayerStore::manifest_path(const OllamaName& name) const {
  return root_ + "/manifests/" + name.path();
}

std::string LayerStore::blob_path(const std::string& sha256) const {
  return root_ + "/blobs/sha256-" + sha256;
}

std::optional<uint64_t> LayerStore::blob_size(const std::string& sha256) const {
  std::error_code error;
  const uint64_t size = fs::file_size(blob_path(sha256), error);
  return error ? std::nullopt : std::optional(size);
}

Result<AtomicFile> LayerStore::start_blob(const std::string& sha256) const {
  GANGLION_TRY(make_folder(root_ + "/blobs"));
  return AtomicFile::create(blob_path(sha256));
}

Status LayerStore::finish_blob(AtomicFile& blob, const std::string& sha256) {
  GANGLION_ASSIGN(const MappedFile draft, MappedFile::open(blob.draft_path()));
  const std::string actual = models::sha256(draft.bytes());
  if (actual == sha256) return blob.commit();
  return invalid("digest mismatch: expected sha256:{}, got sha256:{}", sha256, actual);
}

Result<ManifestLayer> LayerStore::add_blob(std::string kind, std::string_view content) const {
  ManifestLayer layer{std::move(kind), sha256(as_byte_span(content)), content.size()};
  GANGLION_ASSIGN(const Descriptor lock, lock_folder(root_));
  if (blob_size(layer.sha256) == layer.size) return layer;
  GANGLION_ASSIGN(AtomicFile blob, start_blob(layer.sha256));
  GANGLION_TRY(blob.write(as_byte_span(content)));
  GANGLION_TRY(blob.commit());
  return layer;
}

Status LayerStore::adopt_blob(const std::string& path, const std::string& sha256) const {
  GANGLION_TRY(make_folder(root_ + "/blobs"));
  std::error_code error;
  fs::create_hard_link(fs::canonical(path, error), blob_path(sha256), error);
  if (blob_size(sha256)) return {};
  GANGLION_ASSIGN(const MappedFile source, MappedFile::open(path));
  GANGLION_ASSIGN(AtomicFile blob, start_blob(sha256));
  GANGLION_TRY(blob.write(source.bytes()));
  return finish_blob(blob, sha256);
}

Result<Manifest> LayerStore::manifest_of(const OllamaName& name) const {
  GANGLION_ASSIGN(const std::string json, read_file(manifest_path(name), kMaxManifestBytes));
  return Manifest::parse(json);
}

Status LayerStore::commit(const OllamaName& name, const std::string& manifest_json) const {
  GANGLION_ASSIGN(const Manifest manifest, Manifest::parse(manifest_json));
  GANGLION_ASSIGN(const Descriptor lock, lock_folder(root_));
  for (const ManifestLayer& blob : manifest.blobs()) {
    if (blob_size(blob.sha256) != blob.size)
      return invalid("the blob {} is missing, or is not of {} bytes", blob.digest(), blob.size);
  }
  const OllamaName stored = find(name).value_or(name);
  const Result<Manifest> replaced = manifest_of(stored);
  // Written outside manifests/, where a draft would pass for a tag.
  const std::string staged = root_ + "/manifest";
  const fs::path path = manifest_path(stored);
  GANGLION_ASSIGN(AtomicFile file, AtomicFile::create(staged));
  GANGLION_TRY(file.write(as_byte_span(manifest_json)));
  GANGLION_TRY(file.commit());
  GANGLION_TRY(make_folder(path.parent_path()));
  if (std::rename(staged.c_str(), path.c_str()) != 0)
    return errno_failure("cannot write " + path.string());
  sweep(replaced);
  return {};
}

Status LayerStore::remove(const OllamaName& name) const {
  GANGLION_ASSIGN(const Descriptor lock, lock_folder(root_));
  const Result<Manifest> removed = manifest_of(name);
  fs::path path = manifest_path(name);
  if (unlink(path.c_str()) != 0) return errno_failure("cannot remove " + path.string());
  for (int level = 0; level < 3; ++level) {
    path = path.parent_path();
    rmdir(path.c_str());  // Only if it is empty.
  }
  sweep(removed);
  return {};
}

void LayerStore::sweep(const Result<Manifest>& replaced) const {
  std::set<std::string> used;
  for (const OllamaName& name : names()) {
    const auto manifest = manifest_of(name);
    if (!manifest.ok()) return;  // It might need any blob.
    for (const ManifestLayer& blob : manifest->blobs()) used.insert("sha256-" + blob.sha256);
  }
  std::set<std::string> released;
  if (replaced.ok()) {
    for (const ManifestLayer& blob : replaced->blobs()) released.insert("sha256-" + blob.sha256);
  }
  for (const fs::path& path : entries_of(root_ + "/blobs")) {
    const std::string file = path.filename();
    if (!used.contains(file) && (released.contains(file) || is_old(path))) unlink(path.c_str());
  }
}

}  // namespace ganglion::models
