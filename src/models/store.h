#pragma once

#include <string>
#include <vector>

#include "base/descriptor.h"
#include "models/model_name.h"
#include "models/model_writer.h"

namespace ganglion::models {

constexpr std::string_view kDefaultTag = "q8_0";

struct StoredModel {
  ModelName name;
  std::string path;
  uint64_t bytes = 0;
};

// A folder of GGUF files, one for each name. Safe to share between processes.
class Store {
 public:
  explicit Store(std::string home) : home_(std::move(home)) {}
  // $GANGLION_HOME, or "ganglion" in the XDG data folder.
  static Result<Store> from_environment();

  const std::string& home() const { return home_; }
  // In order of name.
  Result<std::vector<StoredModel>> list() const;
  // A name may leave out its owner and tag if one model then matches, or one with the default tag.
  Result<StoredModel> find(const ModelName& name) const;
  // Where the model of exactly this name is, or would be.
  std::string path_of(const ModelName& name) const;
  bool has(const ModelName& name) const;
  // Where unfinished downloads for this name are kept.
  std::string downloads_of(const ModelName& name) const;

  // Stores what `write` sends to its sink, but only if the engine can load it. Until then, and
  // after any failure, an older model of the name stays as it was.
  Status install(const ModelName& name, const ModelWriter& write) const;
  // Removes the model and any unfinished downloads for it. Unlike find(), it never prefers a tag.
  Status remove(const ModelName& name) const;

 private:
  Result<std::vector<StoredModel>> matching(const ModelName& name) const;

  std::string home_;
};

// Creates a folder and its parents.
Status make_folder(const std::string& path);
// Fails, with both sizes, if the disk that holds a folder has less room than that.
Status check_disk_space(const std::string& folder, uint64_t needed);
// Waits for a folder's lock, making the folder again if the last holder removed it.
Result<Descriptor> lock_folder(const std::string& folder);

}  // namespace ganglion::models
