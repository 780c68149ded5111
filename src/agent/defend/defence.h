#pragma once

#include "agent/live/job_setup.h"

namespace ganglion::agent {

struct DefenceSettings : ConfigSection {
  bool reflex = true;
  Seconds quiet_period{10};
  Seconds flow_delay{5};

  std::vector<Setting> settings() override;
};

// Finds attacks in packets, samples and flow records, and proposes rules against them.
Result<std::unique_ptr<Job>> make_defence_job(const JobSetup& setup);

}  // namespace ganglion::agent
