#pragma once

#include <map>
#include <span>
#include <string>

#include "llm/format/gguf.h"

namespace ganglion::models {

// The F32, F16 and BF16 tensors of a safetensors file, which point into `bytes`. Every shape and
// offset is checked, and the header may be at most 16 MB.
Result<std::map<std::string, llm::Tensor>> parse_safetensors(std::span<const uint8_t> bytes);

}  // namespace ganglion::models
