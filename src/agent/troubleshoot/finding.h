#pragma once

#include <span>

#include "agent/troubleshoot/suspect.h"

namespace ganglion::agent {

// One fault, however many services show it.
struct FaultFinding {
  static constexpr size_t kMaxHosts = 8;

  struct Cause {
    Fault fault = Fault::kNone;
    double share = 0;
    std::vector<std::string> supported_by;  // Names of symptoms.
    std::vector<std::string> opposed_by;
  };

  Suspect suspect;  // The one that shows it best.
  Fault fault = Fault::kNone;
  std::vector<double> belief;       // For each Fault.
  std::vector<nic::Address> hosts;  // The first few servers that suffer.
  bool is_near_client = false;      // They are many, and share one client.

  // The address or interface at fault.
  std::string target() const;
  // Of the service at fault; 0 if the fault is not one service's.
  uint16_t port() const;
  // The same for as long as the fault lasts.
  std::string key() const;
  // The likeliest first. Those with nothing to speak for them are left out.
  std::vector<Cause> causes() const;
  // "Dead service at 10.0.0.5 port 80".
  std::string title() const;
  // "path_loss 91%, full_bottleneck 6%".
  std::string ranking() const;
  std::vector<std::string> evidence() const;
  // What was found, what else it might be, and why not.
  std::string explanation() const;
  // What the operator can do about it.
  std::string advice() const;
};

// Names the fault of each suspect by the heuristic, and joins those that have the same one.
std::vector<FaultFinding> find_faults(std::span<const Suspect> suspects);

}  // namespace ganglion::agent
