#pragma once

#include "agent/live/job_setup.h"

namespace ganglion::agent {

struct FaultSettings : ConfigSection {
  std::string probes = "auto";
  std::vector<std::string> probe_hosts;
  Seconds detour_hold{60};

  std::vector<Setting> settings() override;
};

// Troubleshooting: it names the faults on a live network, and routes around those that it can.
Result<std::unique_ptr<Job>> make_fault_job(const JobSetup& setup);

}  // namespace ganglion::agent
