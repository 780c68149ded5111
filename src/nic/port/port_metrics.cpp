#include "nic/port/port_metrics.h"

#include <set>

namespace ganglion::nic {
namespace {

void raise(const char* name, const char* help, const Labels& labels, uint64_t total) {
  Counter(name, help, labels).raise_to(static_cast<double>(total));
}

void set(const char* name, const char* help, const Labels& labels, uint64_t value) {
  Gauge(name, help, labels).set(static_cast<double>(value));
}

class Publisher {
 public:
  explicit Publisher(const Port& port) : port_(port) {}

  void operator()() {
    publish_counters();
    const auto statistics = port_.statistics();
    const auto queues = port_.read_queues();
    if (statistics.ok()) publish_statistics(*statistics);
    if (queues.ok()) publish_queues(*queues);
    set("ganglion_port_statistics_up", "Whether the device's and the queues' figures could be read",
        {{"port", port_.name()}}, statistics.ok() && queues.ok() ? 1 : 0);
  }

 private:
  void publish_counters() const {
    const PortCounters counts = port_.counters();
    const Labels own{{"port", port_.name()}};
    raise("ganglion_port_received_packets_total", "Packets received", own, counts.received);
    raise("ganglion_port_received_bytes_total", "Bytes received", own, counts.received_bytes);
    raise("ganglion_port_sent_packets_total", "Packets sent", own, counts.sent);
    raise("ganglion_port_sent_bytes_total", "Bytes sent", own, counts.sent_bytes);
    for (size_t index = 0; index < kLossCount; ++index) {
      raise("ganglion_port_lost_packets_total", "Packets lost, by reason",
            {{"port", port_.name()}, {"reason", std::string(name(static_cast<Loss>(index)))}},
            counts.losses[index]);
    }
  }

  void publish_statistics(const std::vector<Statistic>& statistics) {
    for (const Statistic& statistic : statistics) {
      if (!admit(statistics_, statistic.name)) continue;
      set("ganglion_device_statistic", "From ethtool or DPDK's xstats; most are counters",
          {{"port", port_.name()}, {"name", statistic.name}}, statistic.value);
    }
  }

  // Gauges, because a qdisc that is replaced starts again from zero.
  void publish_queues(const std::vector<QueueReading>& queues) {
    for (const QueueReading& queue : queues) {
      if (!admit(queues_, queue.name)) continue;
      const Labels own{{"queue", queue.name}};
      set("ganglion_queue_packets", "Packets that have passed the queue", own, queue.packets);
      set("ganglion_queue_drops", "Packets that the queue has dropped", own, queue.drops);
      set("ganglion_queue_backlog_packets", "Packets waiting", own, queue.backlog_packets);
      set("ganglion_queue_backlog_bytes", "Bytes waiting", own, queue.backlog_bytes);
    }
  }

  bool admit(std::set<std::string>& known, const std::string& name) const {
    if (known.size() < PortMetrics::kMaxSeries) known.insert(name);
    if (known.contains(name)) return true;
    Counter("ganglion_port_series_left_out_total", "Figures that a scrape had no room for",
            {{"port", port_.name()}})
        .add();
    return false;
  }

  const Port& port_;
  std::set<std::string> statistics_;
  std::set<std::string> queues_;
};

}  // namespace

PortMetrics::PortMetrics(const Port& port) : hook_(Publisher(port)) {}

}  // namespace ganglion::nic
