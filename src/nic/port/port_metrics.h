#pragma once

#include "base/metrics.h"
#include "nic/port/port.h"

namespace ganglion::nic {

// While this lives, a port's counters, its device's statistics and its queues are in the metrics.
class PortMetrics {
 public:
  // More of a device's statistics, or of its queues, are left out.
  static constexpr size_t kMaxSeries = 2048;

  explicit PortMetrics(const Port& port);

 private:
  ScrapeHook hook_;
};

}  // namespace ganglion::nic
