#include "agent/reason/traits.h"

namespace ganglion::agent {
namespace {

Count count_of(double number, double many) {
  if (number < 1.5) return number < 0.5 ? Count::kNone : Count::kOne;
  return number < many ? Count::kFew : Count::kMany;
}

template <typename Step>
Step step_of(double value, double second_from, double third_from) {
  return static_cast<Step>((value >= second_from ? 1 : 0) + (value >= third_from ? 1 : 0));
}

}  // namespace

Traits traits_of(const Evidence& e) {
  const PortUse& from = e.source_port;
  const PortUse& to = e.destination_port;
  return {
      .senders = e.top_sources.front().share >= 0.8 ? Count::kOne : count_of(e.sources, 10),
      .hosts = e.target.is_host() ? Count::kOne : count_of(static_cast<double>(e.hosts), 8),
      .ports = to.top_share >= 0.8 ? Count::kOne : count_of(static_cast<double>(to.distinct), 20),
      .size = step_of<Size>(e.mean_payload_bytes, 17, 100),
      .pace = step_of<Pace>(e.peak_packets_per_second, 100, 5000),
      .fixed_source_port = from.top_share >= 0.4 || (from.distinct > 0 && from.distinct <= 4),
      .repeats = e.packets_per_pair > 6,
      .fragmented = e.fragment_share > 0.5,
      .has_tcp_options = e.tcp_option_share > 0.5,
      .heavy_clients = e.packets_per_source_second() >= 5,
      .same_path = e.top_content_share >= 0.5,
      .above_baseline = e.baseline_packets_per_second.has_value() &&
                        e.peak_packets_per_second > 10 * *e.baseline_packets_per_second,
  };
}

}  // namespace ganglion::agent
