#pragma once

#include <map>
#include <set>

#include "agent/perceive/queue_watch.h"
#include "agent/troubleshoot/suspect.h"

namespace ganglion::agent {

struct CarrierReading {
  std::string name;
  int index = 0;
  bool is_enabled = false;
  bool has_carrier = false;
  uint32_t carrier_losses = 0;  // The kernel counts those too brief to be seen between readings.
};

// Every interface of this namespace but loopback.
Result<std::vector<CarrierReading>> read_carriers();

// The recent past of this machine's links and queues.
class LinkWatch {
 public:
  static constexpr size_t kMaxLinks = 1024;

  void observe(std::span<const CarrierReading> links, std::span<const nic::QueueReading> queues,
               int64_t now);
  // Adds what is wrong with an interface that the suspect's traffic takes.
  void add_signs(const std::string& interface, Suspect& suspect, int64_t now) const;
  // Whether it has its carrier and has kept it for a while. An unknown link is not.
  bool is_steady(const std::string& interface, int64_t now) const;
  std::vector<std::string> flapping() const;

 private:
  struct Link {
    CarrierReading last;
    std::vector<int64_t> losses;  // Of carrier, within the last minute.
    std::optional<int64_t> down_since;
    int64_t seen_at = 0;
  };

  std::map<std::string, Link> links_;
  QueueWatch queues_;
  std::vector<Congestion> congestion_;
};

}  // namespace ganglion::agent
