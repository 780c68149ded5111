#include "cli/bench/round_trip.h"

#include <sched.h>
#include <sys/mman.h>

#include <algorithm>

#include "base/log.h"
#include "base/stopwatch.h"
#include "nic/port/cpus.h"
#include "serve/datagram/client.h"
#include "serve/datagram/front_end.h"
#include "serve/schedule/scheduler.h"

namespace ganglion::cli {
namespace {

struct Path {
  std::string name;
  std::string port;
  std::string address;
};

// Microseconds, in order.
Result<std::vector<double>> time_requests(datagram::Client& client, size_t count, int pause_us) {
  const datagram::Question question{.turns = {{datagram::Role::kUser, "What is a SYN flood?"}},
                                    .max_tokens = 32,
                                    .temperature = 0};
  GANGLION_TRY(client.ask(question).status());
  std::vector<double> times;
  while (times.size() < count) {
    if (pause_us > 0) usleep(pause_us);
    const Stopwatch stopwatch;
    GANGLION_ASSIGN(const datagram::Response response, client.ask(question));
    times.push_back(stopwatch.seconds() * 1e6);
    if (!response.is_cached) return invalid("the answer was not cached: {}", response.reason);
  }
  std::sort(times.begin(), times.end());
  return times;
}

Result<RoundTrip> measure_path(const Path& path, serve::Service& service, size_t requests) {
  datagram::Key key{};
  datagram::fill_randomly(key);
  const Descriptor key_file(memfd_create("key", MFD_CLOEXEC));
  for (const uint8_t byte : key) dprintf(key_file.get(), "%02x", byte);

  const std::vector<int> cpus = nic::allowed_cpus();
  datagram::PacketSettings settings;
  settings.listen = {path.address};
  settings.port = path.port;
  settings.key_file = fmt::format("/proc/self/fd/{}", key_file.get());
  settings.cpu = std::to_string(cpus.back());
  GANGLION_ASSIGN(const auto front, datagram::FrontEnd::open(settings));
  GANGLION_TRY(front->start(service));
  GANGLION_ASSIGN(auto client, datagram::Client::create(path.address, key));
  GANGLION_ASSIGN(const auto busy, time_requests(client, requests, 0));
  GANGLION_ASSIGN(const auto idle, time_requests(client, requests / 10 + 1, 2000));
  GANGLION_TRY(nic::run_on(cpus));
  return RoundTrip{path.name, busy[busy.size() / 2], busy[busy.size() * 99 / 100],
                   idle[idle.size() / 2]};
}

Result<std::vector<Path>> prepare_paths() {
  std::vector<Path> paths{{"udp", "", "127.0.0.1:21435"}};
  if (unshare(CLONE_NEWNET) != 0) {
    fmt::print(stderr, "ganglion: warning: without root, only the kernel's UDP is timed\n");
    return paths;
  }
  // NOLINTNEXTLINE(bugprone-command-processor): the words are constant.
  if (std::system("ip link set lo up && ip link add client type veth peer server && "
                  "ip address add 192.0.2.1/24 dev client && ip link set client up && "
                  "ip link set server up") != 0) {
    return failure(Code::kSystem, "cannot make a veth pair with `ip`, from iproute2");
  }
  paths.push_back({"packet", "packet:server", "192.0.2.2"});
  paths.push_back({"xdp", "xdp:server", "192.0.2.2"});
  if (nic::is_built_with_dpdk()) {
    paths.push_back({"dpdk", "dpdk:net_af_packet0,iface=server", "192.0.2.2"});
  }
  return paths;
}

}  // namespace

Result<std::vector<RoundTrip>> measure_round_trips(const std::string& model_path, size_t requests) {
  LogSettings quiet;
  quiet.level = "warning";
  GANGLION_TRY(start_logging(quiet));
  GANGLION_ASSIGN(models::Store store, models::Store::from_environment());
  models::Catalog catalog(std::move(store), "");
  serve::ServiceSettings settings;
  settings.preload = {model_path};
  GANGLION_ASSIGN(const auto scheduler, serve::Scheduler::start(settings, catalog));
  GANGLION_ASSIGN(const std::vector<Path> paths, prepare_paths());
  std::vector<RoundTrip> trips;
  for (const Path& path : paths) {
    GANGLION_ASSIGN(trips.emplace_back(), measure_path(path, *scheduler, requests));
  }
  return trips;
}

}  // namespace ganglion::cli
