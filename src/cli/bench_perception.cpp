#include <unistd.h>

#include <fstream>
#include <memory>

#include "agent/perceive/perception.h"
#include "base/stopwatch.h"
#include "base/text.h"
#include "cli/bench/traffic_loop.h"
#include "cli/command.h"

namespace ganglion::cli::bench_perception_command {
namespace {

constexpr int kRuns = 5;

struct Options {
  int64_t packets = 10'000'000;
  bool json = false;
};

double resident_mebibytes() {
  double size = 0;
  double resident = 0;
  std::ifstream("/proc/self/statm") >> size >> resident;
  return resident * static_cast<double>(sysconf(_SC_PAGESIZE)) / (1 << 20);
}

// Returns the seconds spent inside perception.
double feed(agent::Perception& perception, TrafficLoop& traffic, uint64_t until_packets) {
  double seconds = 0;
  while (perception.counters().packets < until_packets) {
    const auto frames = traffic.next();
    const Stopwatch stopwatch;
    perception.observe(frames);
    seconds += stopwatch.seconds();
  }
  return seconds;
}

std::string measure_speed(const Workload& workload, const Options& options) {
  TrafficLoop traffic(workload);
  std::array<double, kRuns> rates{};
  size_t incidents = 0;
  for (double& rate : rates) {
    agent::Perception perception;
    const double seconds = feed(perception, traffic, options.packets);
    const Stopwatch finishing;
    incidents = perception.finish().size();
    rate =
        static_cast<double>(perception.counters().packets) / (seconds + finishing.seconds()) / 1e6;
  }
  std::sort(rates.begin(), rates.end());
  return fmt::format(
      fmt::runtime(
          options.json
              ? R"({{"name": "{}", "mpps": {:.2f}, "min": {:.2f}, "max": {:.2f}, "incidents": {}}})"
              : "{:<28}{:6.1f} Mpps ({:.1f} to {:.1f}); incidents: {}"),
      workload.name, rates[kRuns / 2], rates.front(), rates.back(), incidents);
}

std::vector<std::string> measure_memory(const Options& options) {
  TrafficLoop traffic(kWorkloads.front());
  agent::Perception perception;
  std::vector<std::string> lines;
  for (const int64_t sources : {options.packets / 10, options.packets}) {
    feed(perception, traffic, sources);
    lines.push_back(fmt::format(
        fmt::runtime(options.json ? R"({{"spoofed_sources": {}, "resident_mib": {:.1f}}})"
                                  : "{} spoofed sources: {:.1f} MiB resident, with the traffic"),
        perception.counters().packets, resident_mebibytes()));
  }
  return lines;
}

Status bench_perception(const Options& options) {
  const std::vector<std::string> memory = measure_memory(options);
  std::vector<std::string> speeds;
  speeds.reserve(kWorkloads.size());
  for (const Workload& workload : kWorkloads) {
    speeds.push_back(measure_speed(workload, options));
  }
  const std::string_view separator = options.json ? ", " : "\n";
  fmt::print(fmt::runtime(options.json ? "{{\"speed\": [{}], \"memory\": [{}]}}\n" : "{}\n{}\n"),
             joined(speeds, separator), joined(memory, separator));
  return {};
}

const Registration kBenchPerception([] {
  const auto options = std::make_shared<Options>();
  return Command{"bench perception",
                 "Packets a second on one core, and memory under a spoofed flood",
                 {{"--packets", "Packets in each of five runs", &options->packets, false, 1, 4e9},
                  {"--json", "Print one JSON object", &options->json}},
                 [options] { return bench_perception(*options); }};
});

}  // namespace
}  // namespace ganglion::cli::bench_perception_command
