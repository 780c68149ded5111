#pragma once

#include "llm/format/gguf_writer.h"
#include "models/progress.h"

namespace ganglion::models {

// Sends a whole GGUF file to the sink that it is given.
using ModelWriter = std::function<Status(const llm::ByteSink&)>;

// llm::write_gguf(), reported as `task`.
Status write_with_progress(const llm::Metadata& metadata,
                           std::span<const llm::TensorSource> tensors, const llm::ByteSink& sink,
                           std::string_view task, const Progress& progress);

// Puts the model at `path`, but only if the engine can load it. Until then, and after any
// failure, what was there stays as it was.
Status write_model_file(const std::string& path, const ModelWriter& write);

}  // namespace ganglion::models
