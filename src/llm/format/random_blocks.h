#pragma once

#include <span>

#include "base/random.h"
#include "llm/format/tensor_type.h"

namespace ganglion::llm {

// Fills whole blocks with random bits, so that every code occurs, under scales of either sign that
// keep weights within about `size`.
void fill_random_blocks(TensorType type, float size, Random& random, std::span<uint8_t> bytes);

}  // namespace ganglion::llm
