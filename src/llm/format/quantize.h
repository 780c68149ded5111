#pragma once

#include <span>

#include "llm/format/tensor_type.h"

namespace ganglion::llm {

// Fails on values that are not finite or that the type cannot hold, and for Q4_1, Q5_1 and Q5_K.
Status check_range(TensorType type, std::span<const float> values);

// Writes byte_size(type, values.size()) bytes, scaling each block by its largest value. `values`
// is a whole number of blocks. Fails as check_range() does, and on Q4_K and Q6_K, whose scales
// need quantize_fitted().
Status quantize(TensorType type, std::span<const float> values, uint8_t* out);

}  // namespace ganglion::llm
