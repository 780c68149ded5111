#include "models/store.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <filesystem>

#include "base/environment.h"
#include "base/text.h"

namespace ganglion::models {
namespace {

namespace fs = std::filesystem;

// A name's separators, and what stands for them in a file name.
constexpr std::string_view kInName = "/:";
constexpr std::string_view kInFile = "+@";

std::string translated(std::string text, std::string_view from, std::string_view to) {
  for (size_t i = 0; i < from.size(); ++i) std::replace(text.begin(), text.end(), from[i], to[i]);
  return text;
}

Result<StoredModel> only_one(const ModelName& name, const std::vector<StoredModel>& matches) {
  if (matches.size() == 1) return matches.front();
  if (matches.empty())
    return failure(Code::kNotFound, "no model is named {}; see `ganglion models`", name.text());
  return invalid("{} could mean {} or {}", name.text(), matches[0].name.text(),
                 matches[1].name.text());
}

}  // namespace

Status make_folder(const std::string& path) {
  std::error_code error;
  fs::create_directories(path, error);
  return error ? failure(Code::kSystem, "cannot create {}: {}", path, error.message()) : Status();
}

Status check_disk_space(const std::string& folder, uint64_t needed) {
  std::error_code error;
  const fs::space_info space = fs::space(folder, error);
  if (error || space.available >= needed) return {};
  return failure(Code::kSystem, "it needs {} of disk space and {} has {} free",
                 with_si_prefix(static_cast<double>(needed), "B"), folder,
                 with_si_prefix(static_cast<double>(space.available), "B"));
}

Result<Descriptor> lock_folder(const std::string& folder) {
  for (;;) {
    GANGLION_TRY(make_folder(folder));
    Descriptor lock(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!lock.valid() || flock(lock.get(), LOCK_EX) != 0)
      return errno_failure("cannot lock " + folder);
    if (lock.is_at(folder)) return lock;
  }
}

Result<Store> Store::from_environment() {
  if (const std::string home = first_variable({"GANGLION_HOME"}); !home.empty()) return Store(home);
  if (const std::string data = first_variable({"XDG_DATA_HOME"}); data.starts_with('/'))
    return Store(data + "/ganglion");
  if (const std::string home = first_variable({"HOME"}); !home.empty())
    return Store(home + "/.local/share/ganglion");
  return invalid("there is nowhere to keep models: set GANGLION_HOME or HOME");
}

std::string Store::path_of(const ModelName& name) const {
  return fmt::format("{}/models/{}.gguf", home_, translated(name.text(), kInName, kInFile));
}

bool Store::has(const ModelName& name) const {
  std::error_code ignored;
  return fs::exists(path_of(name), ignored);
}

std::string Store::downloads_of(const ModelName& name) const {
  return fmt::format("{}/downloads/{}", home_, translated(name.text(), kInName, kInFile));
}

Result<std::vector<StoredModel>> Store::list() const {
  std::vector<StoredModel> models;
  std::error_code error;
  for (fs::directory_iterator entry(home_ + "/models", error), end; !error && entry != end;
       entry.increment(error)) {
    const auto name = ModelName::parse(translated(entry->path().stem(), kInFile, kInName));
    std::error_code unreadable;
    const uint64_t bytes = entry->file_size(unreadable);
    if (name.ok() && !unreadable && entry->path() == path_of(*name))
      models.push_back({*name, path_of(*name), bytes});
  }
  if (error && error != std::errc::no_such_file_or_directory) {
    return failure(Code::kSystem, "cannot read {}/models: {}", home_, error.message());
  }
  std::sort(models.begin(), models.end(), [](const StoredModel& a, const StoredModel& b) {
    return a.name.text() < b.name.text();
  });
  return models;
}

Result<std::vector<StoredModel>> Store::matching(const ModelName& name) const {
  GANGLION_ASSIGN(std::vector<StoredModel> models, list());
  const bool exact = has(name);
  std::erase_if(models, [&](const StoredModel& model) {
    ModelName shortened = model.name;
    if (!exact && name.owner.empty()) shortened.owner.clear();
    if (!exact && name.tag.empty()) shortened.tag.clear();
    return shortened.text() != name.text();
  });
  return models;
}

Result<StoredModel> Store::find(const ModelName& name) const {
  GANGLION_ASSIGN(std::vector<StoredModel> models, matching(name));
  const auto has_other_tag = [](const StoredModel& model) { return model.name.tag != kDefaultTag; };
  if (!std::all_of(models.begin(), models.end(), has_other_tag))
    std::erase_if(models, has_other_tag);
  return only_one(name, models);
}

Status Store::install(const ModelName& name, const ModelWriter& write) const {
  GANGLION_TRY(make_folder(home_ + "/models"));
  return write_model_file(path_of(name), write);
}

Status Store::remove(const ModelName& name) const {
  GANGLION_ASSIGN(const std::vector<StoredModel> models, matching(name));
  const auto model = only_one(name, models);
  if (!model.ok() && !models.empty()) return model.status();
  ModelName target = model.ok() ? model->name : name;
  if (!model.ok() && target.tag.empty()) target.tag = kDefaultTag;
  uintmax_t removed = 0;
  for (const std::string& path :
       {path_of(target), path_of(target) + ".draft", downloads_of(target)}) {
    std::error_code error;
    removed += fs::remove_all(path, error);
    if (error) return failure(Code::kSystem, "cannot remove {}: {}", path, error.message());
  }
  return removed > 0 ? Status() : model.status();
}

}  // namespace ganglion::models
