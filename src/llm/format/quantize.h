#pragma once

#include <span>

#include "llm/format/tensor_type.h"

namespace ganglion::llm {

// Writes byte_size(type, values.size()) bytes. `values` is a whole number of blocks. Fails on
// Q4_K and Q6_K, which are only read, and on values that are not finite or that the type cannot
// hold.
Status quantize(TensorType type, std::span<const float> values, uint8_t* out);

}  // namespace ganglion::llm
