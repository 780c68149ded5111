#include "cli/model_argument.h"

#include <filesystem>

#include "agent/reason/builtin_recipe.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/progress_bar.h"
#include "models/catalog.h"
#include "models/pull.h"
#include "models/recipe.h"

namespace ganglion::cli {
namespace {

Result<std::string> layered_weights(const std::string& name) {
  GANGLION_ASSIGN(const auto catalog, open_catalog());
  GANGLION_ASSIGN(const models::Card card, catalog->find(name));
  if (card->adapter_path.empty()) return card->weights_path;
  return failure(Code::kUnsupported, "{} has an adapter, which only `ganglion serve` applies",
                 name);
}

}  // namespace

Result<std::unique_ptr<models::Catalog>> open_catalog(const std::string& ollama_store) {
  GANGLION_ASSIGN(models::Store store, models::Store::from_environment());
  return std::make_unique<models::Catalog>(
      std::move(store),
      ollama_store.empty() ? models::Catalog::usual_ollama_store() : ollama_store);
}

Result<std::string> resolve_model(const std::string& argument) {
  std::error_code ignored;
  if (std::filesystem::is_regular_file(argument, ignored)) return argument;
  const std::string repository(models::kDefaultRepository);
  const std::string default_name = fmt::format("{}:{}", repository, models::kDefaultTag);
  const auto name = models::ModelName::parse(argument.empty() ? default_name : argument);
  if (!name.ok() || argument.ends_with(".gguf")) {
    if (auto weights = layered_weights(argument); weights.ok()) return weights;
    if (std::filesystem::is_directory(argument, ignored))
      return invalid("{} is a folder; convert it with `ganglion import`", argument);
    return argument;  // It can only be a path, and opening it will say what is wrong.
  }
  GANGLION_ASSIGN(const models::Store store, models::Store::from_environment());
  const auto stored = store.find(*name);
  if (stored.ok()) return stored->path;
  if (stored.status().code() != Code::kNotFound) return stored.status();
  if (name->text() != ascii_lowercase(repository) &&
      name->text() != ascii_lowercase(default_name)) {
    if (auto weights = layered_weights(argument); weights.status().code() != Code::kNotFound)
      return weights;
    return failure(
        Code::kNotFound,
        "{} is neither a file nor a stored model; see `ganglion models`, `pull` and `import`",
        argument);
  }
  std::fputs(fmt::format("Pulling the default model, {}. This happens once.\n", repository).c_str(),
             stderr);
  ProgressBar bar;
  return models::pull(store, models::Hub::from_environment(), {}, std::ref(bar));
}

Result<std::string> decision_model_from(const std::string& base_path,
                                        const std::string& recipe_path) {
  constexpr size_t kMaxRecipeBytes = size_t{1} << 30;
  GANGLION_ASSIGN(const models::Store store, models::Store::from_environment());
  if (recipe_path.empty()) return models::decision_model(store, base_path, agent::builtin_recipe());
  GANGLION_ASSIGN(const std::string bytes, read_file(recipe_path, kMaxRecipeBytes));
  auto made = models::decision_model(
      store, base_path, {reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()});
  GANGLION_TRY(made.status().within(recipe_path));
  return made;
}

}  // namespace ganglion::cli
