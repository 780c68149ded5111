#pragma once

#include <chrono>
#include <cstdint>
#include <string_view>

#include "base/status.h"

namespace ganglion {

using Seconds = std::chrono::duration<double>;

struct ByteSize {
  uint64_t bytes = 0;
};

// "512", "1.5 GB" or "64MiB". kB to TB are powers of 1000; KiB to TiB, and a bare K to T, of 1024.
Result<ByteSize> parse_byte_size(std::string_view text);

// As Go writes one ("250ms", "1h30m", "-1s"), or a bare number of seconds.
Result<Seconds> parse_duration(std::string_view text);

}  // namespace ganglion
