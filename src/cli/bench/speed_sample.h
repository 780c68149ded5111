#pragma once

#include <cstddef>

namespace ganglion::cli {

// One timed completion.
struct SpeedSample {
  size_t prompt_tokens = 0;
  double prefill_seconds = 0;
  size_t decode_tokens = 0;
  double decode_seconds = 0;
};

}  // namespace ganglion::cli
