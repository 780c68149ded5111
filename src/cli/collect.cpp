#include <csignal>
#include <cstdio>
#include <memory>

#include "base/stopwatch.h"
#include "base/text.h"
#include "cli/export_options.h"
#include "cli/report/export_report.h"
#include "nic/telemetry/collector.h"

namespace ganglion::cli::collect_command {
namespace {

struct Options {
  std::string listen = "127.0.0.1:2055";
  int64_t count = 0;
  double seconds = 0;
  bool json = false;
  ExportOptions exports;
};

volatile std::sig_atomic_t stop_requested = 0;

Status print_until_stopped(nic::Collector& collector, const Options& options) {
  constexpr int kPollMs = 100;
  const Stopwatch stopwatch;
  int64_t received = 0;
  while (stop_requested == 0 && (options.count == 0 || received < options.count) &&
         (options.seconds == 0 || stopwatch.seconds() < options.seconds)) {
    GANGLION_ASSIGN(const nic::Export* message, collector.receive(kPollMs));
    if (message == nullptr) continue;
    ++received;
    std::fputs(describe_export(*message, options.json).c_str(), stdout);
    if (std::fflush(stdout) != 0) return errno_failure("cannot write the output");
  }
  return {};
}

Status collect(const Options& options) {
  GANGLION_ASSIGN(auto decoding, options.exports.decoder());
  GANGLION_ASSIGN(auto collector, nic::Collector::open({options.listen, std::move(decoding),
                                                        options.exports.templates}));
  for (const int signal : {SIGINT, SIGTERM, SIGPIPE})
    std::signal(signal, [](int) { stop_requested = 1; });
  fmt::print(stderr, "ganglion: listening on UDP port {}\n", collector.port());

  const Status printed = print_until_stopped(collector, options);
  const Status saved = collector.save();
  const nic::CollectorCounters counters = collector.counters();
  JsonObject json = counters_json(counters.decoder);
  json.add("kernel_drops", counters.kernel_drops).add("failed_saves", counters.failed_saves);
  const std::string summary = options.json ? json.add("type", "summary").str()
                                           : fmt::format("{}; {} dropped by the kernel",
                                                         describe_counters(counters.decoder),
                                                         with_commas(counters.kernel_drops));
  std::puts(summary.c_str());
  return saved.ok() ? printed : saved;
}

const Registration kCollect([] {
  const auto options = std::make_shared<Options>();
  Command command{
      "collect",
      "Receive sFlow, NetFlow and IPFIX over UDP, and print the records",
      {{"--listen", "ADDRESS:PORT; beyond loopback it needs --exporter", &options->listen},
       {"--count", "Stop after this many datagrams; 0 for never", &options->count},
       {"--seconds", "Stop after this long; 0 for never", &options->seconds},
       {"--json", "Print one JSON object a line", &options->json}},
      [options] { return collect(*options); }};
  options->exports.declare(command.options, "A file that keeps templates and rates over a restart");
  return command;
});

}  // namespace
}  // namespace ganglion::cli::collect_command
