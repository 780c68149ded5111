#pragma once

#include "agent/live/job.h"
#include "agent/troubleshoot/finding.h"
#include "agent/troubleshoot/probe.h"
#include "agent/troubleshoot/route_book.h"

namespace ganglion::agent {

// Reroutes around the fault by this machine's other routes, best first. There are none for a fault
// that no route avoids, nor over a detour that `probes` found no better.
std::vector<Remedy> detours_for(const FaultFinding& finding, const RouteBook& routes,
                                const ProbeReport* probes);

// The share of attempts that fail among the traffic that a fault touches.
struct FailureRate {
  uint64_t failed = 0;
  uint64_t tried = 0;

  void add(const SliceTally& tally);
  double share() const {
    return tried == 0 ? 0 : static_cast<double>(failed) / static_cast<double>(tried);
  }
};

// Whether a reroute has helped, by the traffic before it and since.
Assessment judge_detour(const FailureRate& before, const FailureRate& after, Seconds watched);

}  // namespace ganglion::agent
