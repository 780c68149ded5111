#pragma once

#include <memory>
#include <string>

#include "base/status.h"

namespace ganglion::models {
class Catalog;
}

namespace ganglion::cli {

// The store of the environment, with that Ollama store or else the usual one.
Result<std::unique_ptr<models::Catalog>> open_catalog(const std::string& ollama_store = {});

// The GGUF file that a MODEL argument means: a path, a store name or a repository that was
// pulled. Empty means the default model, which is pulled if missing, with progress on stderr.
Result<std::string> resolve_model(const std::string& argument);

// The path of the decision model that a recipe file, or else the built-in recipe, makes of a base.
// It is stored on first use. Fails with Code::kMismatch if the recipe is for another base.
Result<std::string> decision_model_from(const std::string& base_path,
                                        const std::string& recipe_path = {});

}  // namespace ganglion::cli
