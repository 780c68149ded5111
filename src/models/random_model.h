#pragma once

#include "models/file_type.h"
#include "models/model_writer.h"

namespace ganglion::models {

// Writes a file with the dimensions and tensor types of a published model, such as "qwen2.5:0.5b",
// but random weights and a made-up vocabulary. It runs as fast as the real one, and says nothing.
Status write_random_model(std::string_view name, const FileType& type, const llm::ByteSink& sink,
                          const Progress& progress = ignore_progress);

}  // namespace ganglion::models
