#pragma once

#include "llm/kernels/simd/element_wise.h"
#include "llm/kernels/simd/float_product.h"
#include "llm/kernels/simd/page_attention.h"

namespace ganglion::llm::simd {

// Completes a set that has only its name and its kernels for quantized types.
template <typename Isa>
constexpr KernelSet with_float_kernels(KernelSet set) {
  set.multiply_float = multiply_float<Isa>;
  set.rms_norm = ElementWise<Isa>::rms_norm;
  set.swiglu = ElementWise<Isa>::swiglu;
  set.geglu = ElementWise<Isa>::geglu;
  set.soft_cap = ElementWise<Isa>::soft_cap;
  set.to_half = ElementWise<Isa>::to_half;
  set.attend = PageAttention<Isa>::attend;
  return set;
}

}  // namespace ganglion::llm::simd
