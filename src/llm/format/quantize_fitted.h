#pragma once

#include <span>

#include "llm/format/tensor_type.h"

namespace ganglion::llm {

// Like quantize(), for every type, but searches for the scales that lose least. `importance` is
// empty, or says for each value how much its squared error matters: finite, and not negative.
// Q8_0 and the float types are never searched, nor are Q4_0 and Q5_0 without an importance.
Status quantize_fitted(TensorType type, std::span<const float> values,
                       std::span<const float> importance, uint8_t* out);

}  // namespace ganglion::llm
