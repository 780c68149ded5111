#pragma once

#include <string>
#include <vector>

#include "agent/analysis.h"
#include "agent/survey.h"
#include "agent/troubleshoot/ruling_on_fault.h"
#include "nic/port/port.h"

namespace ganglion::cli {

struct ReportedFault {
  agent::CapturedFault seen;
  agent::FaultRuling decision;
};

struct Report {
  agent::PerceptionCounters counters;
  std::vector<agent::Finding> findings;
  std::vector<std::string> warnings;
  agent::ExportSummary exports;
  std::optional<std::vector<ReportedFault>> faults;  // Empty if they were not looked for.
  uint64_t fault_observations_dropped = 0;
  // For live traffic.
  std::vector<const nic::Port*> ports;
  std::vector<agent::Congestion> congestion;
};

std::string as_text(const Report& report);
std::string as_json(const Report& report);

// "2026-01-01T12:00:08Z".
std::string utc_time(int64_t unix_ns);

}  // namespace ganglion::cli
