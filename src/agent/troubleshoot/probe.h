#pragma once

#include <atomic>

#include "agent/troubleshoot/fault_tracker.h"
#include "agent/troubleshoot/suspect.h"

namespace ganglion::agent {

// What to ask in one round, which takes 2 to 3.5 s and sends at most 120 packets.
struct ProbeOrder {
  std::optional<nic::Address> host;  // To ping.
  std::string interface;             // To ping through; empty leaves it to the routes.
  std::string detour;                // Another interface to ping through.
  bool asks_owners = false;          // By ARP or neighbour discovery, on `interface`.
  uint32_t large_bytes = 1500;
  std::optional<Service> service;  // To connect to, or to query.
  bool is_dns = false;
};

struct PingTrain {
  uint32_t sent = 0;
  uint32_t answered = 0;
  uint32_t gaps = 0;  // Runs of lost pings that are too long for chance.

  double loss() const { return sent == 0 ? 0 : 1 - static_cast<double>(answered) / sent; }
};

struct ProbeReport {
  enum class Reply : uint8_t { kNotAsked, kAnswers, kRefuses, kSilent };

  ProbeOrder order;
  PingTrain pings;
  PingTrain large_pings;
  PingTrain detour_pings;
  uint32_t large_bytes = 0;
  uint32_t route_mtu = 0;  // As this machine knows it afterwards.
  uint32_t path_mtu = 0;   // Searched for, if large pings were lost.
  Reply reply = Reply::kNotAsked;
  std::vector<nic::Mac> owners;
  std::string problem;  // Why something could not be sent.

  void add_signs_to(Suspect& suspect) const;
};

// Blocks until the round is over, or until `stop` is set.
ProbeReport run_probes(const ProbeOrder& order, ProbePorts& ports, const std::atomic<bool>& stop);

}  // namespace ganglion::agent
