#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace ganglion::agent {

// A stretch of time in which one queue dropped packets or stayed full.
struct Congestion {
  std::string queue;
  int64_t start_unix_ns = 0;
  int64_t end_unix_ns = 0;
  uint64_t passed = 0;
  uint64_t drops = 0;
  uint64_t peak_backlog_packets = 0;
  uint64_t peak_backlog_bytes = 0;
  // The backlog over the rate at which it drained. Empty if neither was ever seen.
  std::optional<double> peak_delay_seconds;

  double seconds() const { return static_cast<double>(end_unix_ns - start_unix_ns) / 1e9; }
};

}  // namespace ganglion::agent
