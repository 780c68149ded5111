#pragma once

#include <list>

#include "agent/live/journal.h"
#include "agent/live/pulse.h"
#include "agent/live/settings.h"
#include "base/metrics.h"
#include "base/stopwatch.h"
#include "nic/port/packet_loop.h"
#include "nic/port/port_metrics.h"
#include "nic/telemetry/collector.h"
#include "rules/enforce/wire/wire_rules.h"

namespace ganglion::agent::live {

// The ports and collectors, and the threads that hand what they receive to the jobs.
class Inputs {
 public:
  static Result<std::unique_ptr<Inputs>> open(const AgentSettings& settings,
                                              const rules::Settings& rule_settings);
  ~Inputs() { (void)stop(); }

  // The packet threads' own CPUs, or none if there are too few to share out.
  static Result<std::vector<int>> packet_cpus(const AgentSettings& settings);

  std::vector<const nic::Port*> ports() const;
  // Where rules go unless the settings say.
  std::vector<std::string> interfaces() const;
  std::string ports_json() const;
  std::string collectors_json() const;
  // The datagrams that all collectors have received, and lost.
  std::pair<uint64_t, uint64_t> export_totals() const;

  // The jobs must outlive stop().
  Status start(std::vector<Job*> jobs, Journal& journal);
  // A port has failed, or a capture has been played to its end.
  bool has_ended() const;
  Status stop();

 private:
  struct Listener {
    Listener(std::string bound, nic::Collector opened)
        : address(std::move(bound)), collector(std::move(opened)) {}

    std::string address;
    nic::Collector collector;
    std::atomic<uint64_t> datagrams{0};
    std::atomic<uint64_t> lost{0};
    Stopwatch counted;
  };
  // A capture is played at its own pace, as if it happened now.
  struct Replay {
    std::optional<int64_t> last_ns;
    int64_t due_ns = 0;
  };

  explicit Inputs(const AgentSettings& settings) : settings_(settings) {}
  Status open_ports(const rules::Settings& rule_settings);
  Status open_collectors();
  void show(size_t port, std::span<const nic::Frame> frames);
  void replay(size_t port, std::span<const nic::Frame> frames);
  Status collect(Listener& listener);

  const AgentSettings& settings_;
  nic::LoopOptions how_;
  std::vector<Job*> jobs_;
  std::vector<std::unique_ptr<nic::Port>> ports_;
  std::unique_ptr<rules::WireRules> wire_;
  std::vector<Replay> replays_;
  std::list<nic::PortMetrics> metrics_;
  std::list<Listener> listeners_;
  std::atomic<bool> is_stopping_{false};
  std::vector<std::unique_ptr<nic::PacketLoop>> loops_;
  std::list<Pulse> collecting_;
};

}  // namespace ganglion::agent::live
