#pragma once

#include <memory>

#include "agent/live/job.h"
#include "base/config.h"
#include "nic/port/port.h"

namespace ganglion::agent {

enum class Mode : uint8_t { kObserve, kApprove, kEnforce };

// What a job is told when it is made. The ports and the configuration outlive the job.
struct JobSetup {
  Config& config;                       // For the job's own section.
  std::vector<nic::Prefix> protect;     // Empty for every address.
  std::vector<const nic::Port*> ports;  // As see() counts them. Empty with only exports.
  bool is_wire = false;                 // Ports 0 and 1 forward to each other.
  bool has_exports = false;             // A collector listens.
  std::vector<std::string> interfaces;  // Where a step that names none goes.
  Mode mode = Mode::kObserve;           // At the start.
  std::string state_dir;
};

// A null job means that it has nothing to do in this set-up.
using MakeJob = Result<std::unique_ptr<Job>> (*)(const JobSetup&);

struct JobKind {
  std::string_view name;  // In --job, in events and in memory.
  MakeJob make;
};

std::vector<JobKind> job_kinds();

}  // namespace ganglion::agent
