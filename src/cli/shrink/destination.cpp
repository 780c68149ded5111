#include "cli/shrink/destination.h"

#include <filesystem>

#include "models/store.h"

namespace ganglion::cli {
namespace {

namespace fs = std::filesystem;
using models::ModelName;

bool is_same_file(const std::string& a, const std::string& b) {
  std::error_code ignored;
  return fs::equivalent(a, b, ignored);
}

Result<ModelName> derived_name(const models::Store& store, const std::string& input,
                               std::string_view suffix, std::string_view tag) {
  GANGLION_ASSIGN(const auto stored, store.list());
  ModelName name{.model = fs::path(input).stem()};
  for (const models::StoredModel& model : stored) {
    if (is_same_file(model.path, input)) name = model.name;
  }
  // What `pull` stores under an owner's name is what that owner published.
  name.owner.clear();
  name.model += suffix;
  if (!tag.empty()) name.tag = tag;
  auto checked = ModelName::parse(name.text());
  if (!checked.ok()) return checked.status().within("the result needs --name or --output");
  return checked;
}

Status check_free(const std::string& path, bool replace) {
  std::error_code ignored;
  if (!fs::exists(fs::symlink_status(path, ignored))) return {};
  if (!fs::is_regular_file(path, ignored)) return invalid("{} is not a regular file", path);
  if (replace) return {};
  return invalid("{} exists; --force replaces it, and --name or --output picks another place",
                 path);
}

}  // namespace

Result<std::string> Destination::path_for(const std::string& input, std::string_view suffix,
                                          std::string_view tag) const {
  std::string path = file;
  if (file.empty()) {
    GANGLION_ASSIGN(const models::Store store, models::Store::from_environment());
    GANGLION_ASSIGN(const ModelName chosen, name.empty() ? derived_name(store, input, suffix, tag)
                                                         : ModelName::parse(name));
    path = store.path_of(chosen);
    GANGLION_TRY(models::make_folder(fs::path(path).parent_path()));
  }
  std::error_code ignored;
  if (!fs::is_directory(fs::absolute(path, ignored).parent_path(), ignored))
    return failure(Code::kNotFound, "the folder of {} does not exist", path);
  if (is_same_file(path + ".draft", input))
    return invalid("the input is where the draft of {} would be written", path);
  GANGLION_TRY(check_free(path, replace));
  return path;
}

Status Destination::write(const std::string& path, const models::ModelWriter& writer) const {
  return models::write_model_file(path, [&](const llm::ByteSink& sink) {
    // Again, now that other writers are locked out: calibrating takes a while.
    GANGLION_TRY(check_free(path, replace));
    return writer(sink);
  });
}

}  // namespace ganglion::cli
