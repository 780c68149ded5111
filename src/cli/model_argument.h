#pragma once

#include <string>

#include "base/status.h"

namespace ganglion::cli {

// The GGUF file that a MODEL argument means: a path, a store name or a repository that was
// pulled. Empty means the default model, which is pulled if missing, with progress on stderr.
Result<std::string> resolve_model(const std::string& argument);

}  // namespace ganglion::cli
