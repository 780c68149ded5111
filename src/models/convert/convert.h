#pragma once

#include "llm/format/gguf_writer.h"
#include "models/convert/checkpoint.h"
#include "models/file_type.h"
#include "models/progress.h"

namespace ganglion::models {

// Streams the checkpoint to `sink` as a standard GGUF file, with its vectors in F32. The same input
// always gives the same bytes.
Status convert(const Checkpoint& checkpoint, const FileType& type, const llm::ByteSink& sink,
               const Progress& progress);

}  // namespace ganglion::models
