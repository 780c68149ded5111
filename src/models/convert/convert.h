#pragma once

#include "llm/format/gguf_writer.h"
#include "models/convert/checkpoint.h"
#include "models/progress.h"

namespace ganglion::models {

// "q8_0", "q5_0", "q4_0", "f16", "bf16" or "f32", in either case.
Result<llm::TensorType> conversion_type(std::string_view name);

// Streams the checkpoint to `sink` as a standard GGUF file. Matrices become `type` and vectors
// F32. With Q4_0 and Q5_0 the output head, which suffers most from rounding, is Q8_0. The same
// input always gives the same bytes.
Status convert(const Checkpoint& checkpoint, llm::TensorType type, const llm::ByteSink& sink,
               const Progress& progress);

}  // namespace ganglion::models
