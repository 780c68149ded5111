#pragma once

#include "models/hub/hub.h"
#include "models/store.h"

namespace ganglion::models {

constexpr std::string_view kDefaultRepository = "HuggingFaceTB/SmolLM2-360M-Instruct";

struct PullRequest {
  // "owner/name[:tag]". The tag picks the repository's GGUF file, or else the type to convert its
  // safetensors to.
  std::string source{kDefaultRepository};
  bool refresh = false;  // Pull even if the store has it.
};

// Returns the model's path in the store, without touching the network if it is already there.
// An interrupted pull resumes; a second one of the same model waits for the first.
Result<std::string> pull(const Store& store, const Hub& hub, const PullRequest& request,
                         const Progress& progress = ignore_progress);

}  // namespace ganglion::models
