#pragma once

#include "llm/format/blocks.h"

namespace ganglion::llm {

// The inverse of read_group(). `groups` fill one block, which takes its scales from the first.
void write_block(TensorType type, std::span<const StoredGroup> groups, uint8_t* block);

}  // namespace ganglion::llm
