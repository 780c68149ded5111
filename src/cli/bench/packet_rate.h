#pragma once

#include <string>
#include <vector>

#include "base/status.h"

namespace ganglion::cli {

// Medians over rounds that take turns with and without the model.
struct PacketRate {
  std::string_view workload;
  double mpps = 0;
  double min_mpps = 0;
  double max_mpps = 0;
  // Zero with no model.
  double mpps_beside_model = 0;
  double fall = 0;  // The median of the rounds' own ratios, as a share.
  double tokens_per_second = 0;
};

// Sends each workload into a DPDK ring port, receives it and perceives it, all on one CPU. The
// model, if one is named, generates on another.
Result<std::vector<PacketRate>> measure_packet_rates(const std::string& model_path, int rounds,
                                                     double seconds);

}  // namespace ganglion::cli
