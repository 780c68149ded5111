#pragma once

#include <cstdint>

namespace ganglion::llm {

// An index into a model's vocabulary.
using Token = int32_t;

}  // namespace ganglion::llm
