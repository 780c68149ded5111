#pragma once

#include "llm/kernels/kernel_set.h"

namespace ganglion::llm {

// Null if this CPU has no dot-product instructions.
const KernelSet* neon_dot_kernels();
// Every 64-bit Arm CPU that runs Linux has these.
const KernelSet* neon_kernels();

}  // namespace ganglion::llm
