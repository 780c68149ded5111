#include <memory>

#include "base/json_text.h"
#include "cli/bench/packet_rate.h"
#include "cli/bench/round_trip.h"
#include "cli/command.h"
#include "cli/model_argument.h"
#include "nic/port/port.h"

namespace ganglion::cli::bench_packets_command {
namespace {

struct Options {
  std::string model;
  bool no_model = false;
  int64_t rounds = 15;
  double seconds = 0.2;
  int64_t requests = 5000;
  bool json = false;
};

void print_json(const std::vector<PacketRate>& rates, const std::vector<RoundTrip>& trips) {
  std::vector<std::string> speeds;
  for (const PacketRate& rate : rates) {
    JsonObject entry;
    entry.add("name", rate.workload).add("mpps", rate.mpps);
    entry.add("min", rate.min_mpps).add("max", rate.max_mpps);
    if (rate.mpps_beside_model > 0) {
      entry.add("mpps_beside_model", rate.mpps_beside_model).add("fall", rate.fall);
      entry.add("tokens_per_second", rate.tokens_per_second);
    }
    speeds.push_back(entry.str());
  }
  std::vector<std::string> times;
  for (const RoundTrip& trip : trips) {
    JsonObject entry;
    entry.add("path", trip.path).add("median_us", trip.median_us).add("p99_us", trip.p99_us);
    times.push_back(entry.add("idle_median_us", trip.idle_median_us).str());
  }
  fmt::print(
      "{}\n",
      JsonObject().raw("speed", json_list(speeds)).raw("round_trips", json_list(times)).str());
}

void print_text(const std::vector<PacketRate>& rates, const std::vector<RoundTrip>& trips) {
  if (!rates.empty())
    fmt::print("Sent, received and perceived on one core, through a DPDK ring:\n");
  for (const PacketRate& rate : rates) {
    fmt::print("  {:<28}{:5.1f} Mpps ({:.1f} to {:.1f})", rate.workload, rate.mpps, rate.min_mpps,
               rate.max_mpps);
    if (rate.mpps_beside_model > 0) {
      fmt::print("; {:.1f} ({:+.1f}%) beside {:.0f} tokens/s", rate.mpps_beside_model,
                 -100 * rate.fall, rate.tokens_per_second);
    }
    fmt::print("\n");
  }
  if (!trips.empty()) fmt::print("A cached answer's round trip:\n");
  for (const RoundTrip& trip : trips) {
    fmt::print("  {:<8}{:5.0f} us at the median, {:.0f} at the 99th percentile; {:.0f} from idle\n",
               trip.path, trip.median_us, trip.p99_us, trip.idle_median_us);
  }
}

Status bench_packets(const Options& options) {
  std::string model;
  if (!options.no_model) {
    GANGLION_ASSIGN(model, resolve_model(options.model));
  }
  std::vector<PacketRate> rates;
  if (nic::is_built_with_dpdk() || options.no_model) {
    GANGLION_ASSIGN(rates, measure_packet_rates(model, options.rounds, options.seconds));
  } else {
    fmt::print(stderr,
               "ganglion: warning: this build has no DPDK, so no packet rate is measured\n");
  }
  std::vector<RoundTrip> trips;
  if (!options.no_model) {
    GANGLION_ASSIGN(trips, measure_round_trips(model, options.requests));
  }
  (options.json ? print_json : print_text)(rates, trips);
  return {};
}

const Registration kBenchPackets([] {
  const auto options = std::make_shared<Options>();
  return Command{
      "bench packets",
      "Packets a second through a DPDK port, and a cached answer's round trip",
      {{"--model", "The model to run beside the packets, in place of the default", &options->model},
       {.names = "--no-model",
        .help = "Measure only the packet rate",
        .target = &options->no_model,
        .excludes = "--model"},
       {"--rounds", "Measurements of each rate", &options->rounds, false, 1, 1000},
       {"--seconds", "The length of each", &options->seconds, false, 0.01, 60},
       {"--requests", "Round trips to time on each path", &options->requests, false, 1, 1e7},
       {"--json", "Print one JSON object", &options->json}},
      [options] { return bench_packets(*options); }};
});

}  // namespace
}  // namespace ganglion::cli::bench_packets_command
