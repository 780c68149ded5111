#pragma once

#include <chrono>
#include <functional>

#include "models/ollama/layer_store.h"

namespace ganglion::models {

// One line of progress, in Ollama's words.
struct PullStep {
  std::string status;
  std::string digest;  // With these three, for a blob.
  uint64_t total = 0;
  uint64_t completed = 0;
};

// Pulls from a registry that speaks Ollama's protocol.
struct Registry {
  std::string mirror;        // A URL that stands for the default host, if not empty.
  bool is_insecure = false;  // Plain HTTP to any other host.
  std::chrono::milliseconds retry_pause{1000};
  std::function<void(const PullStep&)> report = [](const PullStep&) {};
  std::function<bool()> is_cancelled = [] { return false; };

  // Fetches the blobs that the store lacks, and then stores the manifest, but only if the engine
  // can load the model. An interrupted blob resumes, and a second pull of one waits for the first.
  Status pull(const LayerStore& store, const OllamaName& name) const;
};

}  // namespace ganglion::models
