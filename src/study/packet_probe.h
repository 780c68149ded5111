#pragma once

#include <functional>

#include "base/status.h"

namespace ganglion::study {

struct Delivery {
  uint64_t sent = 0;
  uint64_t received = 0;
  double seconds = 0;
  double longest_delay = 0;  // In seconds.

  double loss_percent() const {
    return 100 * static_cast<double>(sent - received) / static_cast<double>(sent);
  }
};

// While `work` runs, one thread sends 64-byte UDP datagrams over loopback, evenly, to another that
// reads them at the usual priority from a socket of the usual size. At least one is sent.
// `after_each_read` is for tests.
Result<Delivery> with_traffic(size_t packets_per_second, const std::function<void()>& work,
                              const std::function<void()>& after_each_read = {});

}  // namespace ganglion::study
