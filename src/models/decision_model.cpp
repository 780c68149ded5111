#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "base/random.h"
#include "models/recipe.h"

namespace ganglion::models {
namespace {

namespace fs = std::filesystem;

// Raise it when the same recipe and base start to give another model.
constexpr uint64_t kRevision = 1;

// Hashing the base would take longer than a decision, so its identity stands for its content.
Result<ModelName> name_of(const std::string& base_path, std::span<const uint8_t> recipe) {
  struct stat base {};
  if (stat(base_path.c_str(), &base) != 0) return errno_failure("cannot open " + base_path);
  uint64_t key =
      std::hash<std::string_view>()({reinterpret_cast<const char*>(recipe.data()), recipe.size()});
  for (const uint64_t part :
       {kRevision, uint64_t{base.st_ino}, static_cast<uint64_t>(base.st_size),
        static_cast<uint64_t>(base.st_mtim.tv_sec), static_cast<uint64_t>(base.st_mtim.tv_nsec)})
    key = mix64(key ^ part);
  return ModelName{"ganglion", "decision", fmt::format("{:016x}", key)};
}

// The modification time records the last use. A read-only store is no error.
void mark_used(const std::string& path) {
  std::error_code ignored;
  fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);
}

// Leaves room for the one at `wanted`, and removes the drafts of makers that were killed. The
// caller holds the lock. Files that differ from `wanted` in more than the key are a user's.
void remove_stale(const fs::path& wanted, size_t key_length) {
  const std::string stem = wanted.stem();
  const std::string prefix = stem.substr(0, stem.size() - key_length);
  std::vector<std::pair<fs::file_time_type, fs::path>> models;
  std::error_code error;
  std::error_code ignored;
  for (fs::directory_iterator entry(wanted.parent_path(), error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string file = entry->path().filename();
    if (!file.starts_with(prefix) ||
        file.find_first_not_of("0123456789abcdef", prefix.size()) != stem.size())
      continue;
    const std::string ending = file.substr(stem.size());
    if (ending == ".gguf") models.emplace_back(entry->last_write_time(ignored), entry->path());
    if (ending == ".gguf.draft") fs::remove(entry->path(), ignored);
  }
  std::sort(models.begin(), models.end(), std::greater());
  for (size_t i = kKeptDecisionModels - 1; i < models.size(); ++i)
    fs::remove(models[i].second, ignored);
}

Status make(const Store& store, const ModelName& name, const std::string& base_path,
            std::span<const uint8_t> bytes, const Progress& progress) {
  const auto recipe = Recipe::parse(bytes);
  GANGLION_TRY(recipe.status().within("the recipe"));
  {
    GANGLION_ASSIGN(const auto base, llm::Model::load(base_path));
    GANGLION_TRY(recipe->fits(*base));
  }
  const fs::path path = store.path_of(name);
  GANGLION_ASSIGN(const Descriptor lock, lock_folder(path.parent_path()));
  if (store.has(name)) return {};
  remove_stale(path, name.tag.size());
  return store.install(name, [&](const llm::ByteSink& sink) {
    return recipe->apply(base_path, "q8_0", sink,
                         [&](std::string_view, uint64_t done, uint64_t total) {
                           progress("making the decision model", done, total);
                         });
  });
}

}  // namespace

Result<std::string> decision_model(const Store& store, const std::string& base_path,
                                   std::span<const uint8_t> recipe, const Progress& progress) {
  GANGLION_ASSIGN(const ModelName name, name_of(base_path, recipe));
  if (!store.has(name)) GANGLION_TRY(make(store, name, base_path, recipe, progress));
  mark_used(store.path_of(name));
  return store.path_of(name);
}

}  // namespace ganglion::models
