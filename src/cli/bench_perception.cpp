#include <unistd.h>

#include <fstream>
#include <memory>

#include "agent/perceive/perception.h"
#include "agent/synthetic/benign.h"
#include "base/stopwatch.h"
#include "base/text.h"
#include "cli/command.h"

namespace ganglion::cli {
namespace {

constexpr size_t kLoopFrames = 200'000;
constexpr size_t kSourceOffset = 26;
constexpr int64_t kGapNs = 100;
constexpr int kRuns = 5;

struct Options {
  int64_t packets = 10'000'000;
  bool json = false;
};

// A loop of frames in memory whose flood packets get new sources on every pass.
class Traffic {
 public:
  Traffic(double flood_share, uint8_t protocol, bool spread) {
    nic::FrameStore benign;
    nic::FrameStore flood;
    agent::TrafficWriter benign_writer(benign, {}, random_);
    agent::TrafficWriter flood_writer(flood, {}, random_);
    while (benign.size() < kLoopFrames) write_background(benign_writer, 60);
    for (size_t index = 0; index < kLoopFrames; ++index) {
      nic::Packet p = protocol == nic::protocol::kTcp ? flood_writer.client_syn(443)
                                                      : flood_writer.inbound(protocol, 4000, 1200);
      if (p.is_udp()) p.source_port = 123;
      if (spread) p.destination = p.destination.masked(120).plus(random_.below(256));
      flood_writer.send(0, p);
    }
    const std::array sources{benign.frames(), flood.frames()};
    std::array<size_t, 2> next{};
    bytes_.resize(kLoopFrames * kSlot);
    for (size_t index = 0; index < kLoopFrames; ++index) {
      const size_t from = random_.chance(flood_share) ? 1 : 0;
      nic::Frame frame = sources[from][next[from]++];
      const size_t size = std::min(frame.bytes.size(), kSlot);
      std::memcpy(&bytes_[index * kSlot], frame.bytes.data(), size);
      frame.bytes = nic::Bytes(bytes_).subspan(index * kSlot, size);
      frames_.push_back(frame);
      if (from == 1) spoofed_.push_back(index);
    }
  }

  std::span<const nic::Frame> next_pass() {
    for (nic::Frame& frame : frames_) frame.time_ns = time_ns_ += kGapNs;
    for (const size_t index : spoofed_) {
      // An odd multiplier visits every address once, in no order that a table could exploit.
      const uint32_t source = ++sources_ * 2654435761U;
      std::memcpy(&bytes_[index * kSlot + kSourceOffset], &source, sizeof source);
    }
    return frames_;
  }

 private:
  static constexpr size_t kSlot = 128;

  Random random_{1};
  HugeVector<uint8_t> bytes_;  // As a NIC's buffers are.
  HugeVector<nic::Frame> frames_;
  std::vector<size_t> spoofed_;
  int64_t time_ns_ = 0;
  uint32_t sources_ = 0;
};

double resident_mebibytes() {
  double size = 0;
  double resident = 0;
  std::ifstream("/proc/self/statm") >> size >> resident;
  return resident * static_cast<double>(sysconf(_SC_PAGESIZE)) / (1 << 20);
}

// Returns the seconds spent inside perception.
double feed(agent::Perception& perception, Traffic& traffic, uint64_t until_packets) {
  double seconds = 0;
  while (perception.counters().packets < until_packets) {
    const auto frames = traffic.next_pass();
    const Stopwatch stopwatch;
    perception.observe(frames);
    seconds += stopwatch.seconds();
  }
  return seconds;
}

struct Workload {
  std::string_view name;
  double flood_share;
  uint8_t protocol;
  bool spread;
};

std::string measure_speed(const Workload& workload, const Options& options) {
  Traffic traffic(workload.flood_share, workload.protocol, workload.spread);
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
  Traffic traffic(1, nic::protocol::kTcp, false);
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
  for (const Workload& workload :
       {Workload{"spoofed SYN flood", 1, nic::protocol::kTcp, false},
        Workload{"carpet-bombed amplification", 1, nic::protocol::kUdp, true},
        Workload{"half flood, half benign", 0.5, nic::protocol::kTcp, false},
        Workload{"benign", 0, nic::protocol::kTcp, false}}) {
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
}  // namespace ganglion::cli
