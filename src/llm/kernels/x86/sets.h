#pragma once

#include "llm/kernels/kernel_set.h"

namespace ganglion::llm {

// Each is null if this CPU cannot run it.
const KernelSet* avx512_vnni_kernels();
const KernelSet* avx2_kernels();

}  // namespace ganglion::llm
