#pragma once

#include "llm/shape.h"
#include "models/convert/checkpoint.h"

namespace ganglion::models {

// The GGUF keys for a checkpoint's architecture, tokenizer and chat template. It reads no
// weights, so a model that the engine cannot run is refused before they are downloaded.
Result<llm::Metadata> describe(const Checkpoint& checkpoint);

// The content of llm::kRopeDivisors; empty unless config.json asks for Llama 3's RoPE scaling.
Result<std::vector<float>> rope_divisors(const Json& config, const llm::Shape& shape);

}  // namespace ganglion::models
