#pragma once

#include "llm/format/metadata.h"
#include "models/convert/checkpoint.h"

namespace ganglion::models {

// The GGUF keys for a checkpoint's architecture, tokenizer and chat template. It reads no
// weights, so a model that the engine cannot run is refused before they are downloaded.
Result<llm::Metadata> describe(const Checkpoint& checkpoint);

}  // namespace ganglion::models
