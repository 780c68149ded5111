#pragma once

#include "base/mapped_file.h"
#include "llm/thread_pool.h"

namespace ganglion::llm {

// Measures how fast a pool's threads can read memory, which is the ceiling on decoding.
class BandwidthProbe {
 public:
  // Far more than any cache. All of it is resident from the start.
  static constexpr size_t kBytes = size_t{512} << 20;

  static Result<BandwidthProbe> create();
  // The best of a few access patterns.
  double bytes_per_second(ThreadPool& pool) const;

 private:
  PageBuffer memory_;
};

}  // namespace ganglion::llm
