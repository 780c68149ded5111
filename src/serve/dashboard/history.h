#pragma once

#include <array>
#include <deque>
#include <mutex>

#include "base/status.h"

namespace ganglion::serve::dashboard {

// What has been counted up to one moment.
struct Reading {
  double steady_seconds = 0;  // Rates go by this, since the time of day can be set.
  double unix_seconds = 0;
  double packets = 0;
  double bits = 0;
  double exports = 0;  // Datagrams of sFlow, NetFlow and IPFIX.
  double dropped = 0;  // By the agent's rules.
  double lost = 0;     // By ports and collectors, against their will.
};

// The last day's rates, more coarsely the further back. Thread-safe.
class History {
 public:
  // Once a second.
  void record(const Reading& reading);
  // `span` is "5m", "1h" or "24h". The last point may be of less than a whole step.
  Result<std::string> json(std::string_view span) const;

 private:
  struct Span {
    std::string_view name;
    size_t step = 0;  // In readings.
    size_t slots = 0;
    std::deque<Reading> readings;  // At most slots + 1.
  };

  mutable std::mutex mutex_;  // Guards the rest.
  std::array<Span, 3> spans_{{{"5m", 1, 300}, {"1h", 10, 360}, {"24h", 240, 360}}};
  size_t count_ = 0;
};

}  // namespace ganglion::serve::dashboard
