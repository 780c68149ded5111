#pragma once

#include <sys/mman.h>

#include <new>
#include <vector>

namespace ganglion {

// For large tables that are read at random, where TLB misses cost more than the reads.
template <typename T>
struct HugePageAllocator {
  using value_type = T;
  static constexpr size_t kHugePage = size_t{2} << 20;

  HugePageAllocator() = default;
  template <typename U>
  explicit HugePageAllocator(const HugePageAllocator<U>& /*other*/) {}

  T* allocate(size_t count) {
    const size_t bytes = (count * sizeof(T) + kHugePage - 1) / kHugePage * kHugePage;
    void* memory = ::operator new (bytes, std::align_val_t{kHugePage});
    madvise(memory, bytes, MADV_HUGEPAGE);  // Only a hint.
    return static_cast<T*>(memory);
  }
  void deallocate(T* memory, size_t /*count*/) {
    ::operator delete (memory, std::align_val_t{kHugePage});
  }
  bool operator==(const HugePageAllocator&) const = default;
};

template <typename T>
using HugeVector = std::vector<T, HugePageAllocator<T>>;

}  // namespace ganglion
