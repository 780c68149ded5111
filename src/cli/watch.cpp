#include <unistd.h>

#include <csignal>
#include <list>
#include <memory>

#include "base/atomic_file.h"
#include "base/stopwatch.h"
#include "base/text.h"
#include "cli/export_options.h"
#include "cli/watch/watcher.h"
#include "nic/port/cpus.h"
#include "nic/port/packet_loop.h"
#include "nic/port/port_metrics.h"

namespace ganglion::cli::watch_command {
namespace {

using nic::PortOptions;

struct Options {
  std::string port;
  std::string wire;
  double seconds = 0;
  std::vector<std::string> protect;
  int64_t queues = 1;
  int64_t ring_size = 4096;
  int64_t buffer_size = 0;
  std::string cpus;
  bool busy_poll = false;
  bool force = false;
  std::vector<std::string> dpdk_arguments;
  std::string metrics;
  bool json = false;
};

using Ports = std::vector<std::unique_ptr<nic::Port>>;

std::atomic<bool> stop_requested{false};

// A second signal ends the process at once.
void catch_signals() {
  struct sigaction action {};
  action.sa_handler = [](int) { stop_requested = true; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
}

Result<Ports> open_ports(const Options& options) {
  const PortOptions how{static_cast<size_t>(options.queues),
                        static_cast<size_t>(options.ring_size),
                        static_cast<size_t>(options.buffer_size),
                        options.wire.empty(),
                        options.force,
                        options.dpdk_arguments};
  Ports ports;
  GANGLION_ASSIGN(ports.emplace_back(), nic::Port::open(options.port, how));
  if (options.wire.empty()) return ports;
  GANGLION_ASSIGN(ports.emplace_back(), nic::Port::open(options.wire, how));
  if (ports[0]->is_live() && ports[1]->is_live()) {
    fmt::print(stderr, "ganglion: warning: traffic crosses this wire only while it is watched\n");
  }
  for (const auto& port : ports) {
    if (!port->interface() || !nic::merges_packets(port->interface()->name)) continue;
    fmt::print(stderr,
               "ganglion: warning: {0} merges packets into ones too long to send on; run `ethtool "
               "-K {0} gro off lro off`\n",
               port->interface()->name);
  }
  return ports;
}

Result<std::unique_ptr<nic::PacketLoop>> start(const Ports& ports, const nic::LoopOptions& how,
                                               Watcher& watcher) {
  if (ports.size() == 1) {
    return nic::start_tap(*ports[0], how, [&](size_t, auto frames) { watcher.see(frames); });
  }
  return nic::start_wire(*ports[0], *ports[1], how,
                         [&](size_t, size_t, auto frames, auto) { watcher.see(frames); });
}

Status write_metrics(const std::string& path) {
  if (path.empty()) return {};
  const std::string text = metrics_text();
  GANGLION_ASSIGN(AtomicFile file, AtomicFile::create(path));
  GANGLION_TRY(file.write({reinterpret_cast<const uint8_t*>(text.data()), text.size()}));
  return file.commit();
}

// A wire must not stop for a full disk, so only the last write of the metrics can fail the command.
void follow(const nic::PacketLoop& loop, Watcher& watcher, const Options& options) {
  constexpr double kTick = 0.1;
  const Stopwatch running;
  for (Stopwatch written; !stop_requested && !loop.has_ended();) {
    for (const std::string& line : watcher.news()) {
      fmt::print(options.json ? stderr : stdout, "{}\n", printable(line));
      std::fflush(stdout);
    }
    if (written.seconds() >= 1) {
      (void)write_metrics(options.metrics);
      written = {};
    }
    const double left = options.seconds > 0 ? options.seconds - running.seconds() : kTick;
    if (left <= 0) return;
    usleep(static_cast<useconds_t>(std::min(left, kTick) * 1e6));
  }
}

Status watch(const Options& options) {
  GANGLION_ASSIGN(auto protect, parse_prefixes(options.protect, "--protect"));
  nic::LoopOptions how;
  GANGLION_ASSIGN(how.cpus, nic::parse_cpus(options.cpus));
  if (options.busy_poll) how.spin_us = -1;
  // Before the ports open, since packets would pile up while its tables are cleared.
  Watcher watcher(std::move(protect));
  GANGLION_ASSIGN(const Ports ports, open_ports(options));
  std::list<nic::PortMetrics> metrics;
  for (const auto& port : ports) {
    watcher.add(*port);
    metrics.emplace_back(*port);
  }
  catch_signals();
  GANGLION_ASSIGN(const auto loop, start(ports, how, watcher));
  GANGLION_TRY(nic::stay_off(how.cpus));
  GANGLION_TRY(write_metrics(options.metrics));
  fmt::print(stderr, "ganglion: watching {} ({})\n", printable(options.port), ports[0]->method());

  follow(*loop, watcher, options);
  const Status stopped = loop->stop();
  const Status written = write_metrics(options.metrics);
  GANGLION_ASSIGN(const Report report, watcher.finish());
  for (const std::string& warning : report.warnings) {
    fmt::print(stderr, "ganglion: warning: {}\n", warning);
  }
  std::fputs((options.json ? as_json(report) : as_text(report)).c_str(), stdout);
  return stopped.ok() ? written : stopped;
}

const Registration kWatch([] {
  const auto options = std::make_shared<Options>();
  return Command{
      "watch",
      "Report the incidents and congestion on a live port; installs no rules",
      {{"PORT", "An interface, or xdp:IF, dpdk:DEVICE, psample:[GROUP] or file:CAPTURE",
        &options->port, true},
       {"--wire", "Forward between PORT and this port, or write:FILE to record", &options->wire},
       {"--seconds", "Stop after this long; 0 waits for Ctrl-C", &options->seconds},
       {"--protect", "A prefix to protect; repeat for more. The default is every address",
        &options->protect},
       {"--queues", "Queues, each with a thread", &options->queues, false, 1,
        PortOptions::kMaxQueues},
       {"--ring-size", "Packets in each ring; a power of two", &options->ring_size, false,
        PortOptions::kMinRing, PortOptions::kMaxRing},
       {"--buffer-size", "Bytes for each packet; 0 follows the MTU", &options->buffer_size, false,
        0, PortOptions::kMaxBuffer},
       {"--cpus", "Pin the threads to these, such as 2,4-6", &options->cpus},
       {"--busy-poll", "Never sleep when idle", &options->busy_poll},
       {"--force", "Let AF_XDP take an interface that is in use", &options->force},
       {"--dpdk-argument", "One more argument for DPDK's EAL, as --dpdk-argument=-m1024",
        &options->dpdk_arguments},
       {"--metrics", "Keep Prometheus metrics in this file, every second", &options->metrics},
       {"--json", "Print one JSON object at the end", &options->json}},
      [options] { return watch(*options); }};
});

}  // namespace
}  // namespace ganglion::cli::watch_command
