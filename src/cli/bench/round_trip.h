#pragma once

#include <string>
#include <vector>

#include "base/status.h"

namespace ganglion::cli {

struct RoundTrip {
  std::string path;  // "udp", "packet", "xdp" or "dpdk".
  double median_us = 0;
  double p99_us = 0;
  double idle_median_us = 0;  // When each request finds the server asleep.
};

// Times a cached answer, from the client library to the scheduler and back. As root it measures
// each kind of port too, over veth in a network namespace of its own.
Result<std::vector<RoundTrip>> measure_round_trips(const std::string& model_path, size_t requests);

}  // namespace ganglion::cli
