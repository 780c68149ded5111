#pragma once

#include "llm/thread_pool.h"
#include "models/progress.h"
#include "models/shrink/edits.h"

namespace ganglion::models {

// What running a model on calibration text shows about its parts.
struct Activations {
  ImportanceMatrix importance;
  // For each layer that ran, 1 less the mean cosine between a token's state before and after it.
  std::vector<double> layer_influence;
};

// `adapter` may be null. The result does not depend on the pool.
Result<Activations> measure_activations(const std::shared_ptr<const llm::Model>& model,
                                        const std::shared_ptr<const llm::Adapter>& adapter,
                                        std::string_view text, llm::ThreadPool& pool,
                                        const Progress& progress = ignore_progress);

}  // namespace ganglion::models
