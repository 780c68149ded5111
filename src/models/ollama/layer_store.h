#pragma once

#include <optional>

#include "base/atomic_file.h"
#include "models/ollama/manifest.h"
#include "models/ollama/name.h"

namespace ganglion::models {

// A folder in Ollama's layout: manifests/<host>/<namespace>/<model>/<tag> and
// blobs/sha256-<digits>. Safe to share between threads and processes. A blob gets its name only
// once it is whole and checked, and a manifest only once its blobs have theirs, so a kill at any
// moment harms nothing.
class LayerStore {
 public:
  explicit LayerStore(std::string root) : root_(std::move(root)) {}

  const std::string& root() const { return root_; }
  std::vector<OllamaName> names() const;
  // As the store spells it.
  std::optional<OllamaName> find(const OllamaName& name) const;
  std::string manifest_path(const OllamaName& name) const;
  std::string blob_path(const std::string& sha256) const;
  // Empty if there is no such blob.
  std::optional<uint64_t> blob_size(const std::string& sha256) const;

  // A blob that arrives in pieces. finish_blob() keeps it only if it has that checksum.
  Result<AtomicFile> start_blob(const std::string& sha256) const;
  static Status finish_blob(AtomicFile& blob, const std::string& sha256);
  Result<ManifestLayer> add_blob(std::string kind, std::string_view content) const;
  // Links to a file that has this checksum, or copies it where it cannot.
  Status adopt_blob(const std::string& path, const std::string& sha256) const;

  // Both also remove the blobs that they leave unused, and any that have lain unused for a day.
  Status commit(const OllamaName& name, const std::string& manifest_json) const;
  Status remove(const OllamaName& name) const;

 private:
  Result<Manifest> manifest_of(const OllamaName& name) const;
  void sweep(const Result<Manifest>& replaced) const;

  std::string root_;
};

}  // namespace ganglion::models
