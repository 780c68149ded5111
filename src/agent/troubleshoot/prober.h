#pragma once

#include <future>
#include <map>

#include "agent/troubleshoot/probe.h"

namespace ganglion::agent {

// Runs rounds of probes in the background, within limits, and keeps the latest report on each host.
class Prober {
 public:
  static constexpr size_t kMaxAtOnce = 2;
  static constexpr size_t kMaxRoundsInMinute = 20;

  // Only hosts in `allowed` are ever sent anything.
  Prober(std::vector<nic::Prefix> allowed, ProbePorts& ports)
      : allowed_(std::move(allowed)), ports_(ports) {}
  ~Prober() { stop_ = true; }

  bool allows(nic::Address host) const;
  // Starts a round for `subject`, unless one runs, one has ended since `fresh_since`, or a limit
  // forbids it.
  void request(nic::Address subject, const ProbeOrder& order, int64_t fresh_since, int64_t now);
  // Takes in the rounds that have ended, and forgets old reports.
  void collect(int64_t now);
  const ProbeReport* latest(nic::Address subject, int64_t fresh_since = 0) const;

 private:
  struct Kept {
    ProbeReport report;
    int64_t time = 0;
  };

  std::vector<nic::Prefix> allowed_;
  ProbePorts& ports_;
  std::atomic<bool> stop_ = false;
  std::vector<int64_t> starts_;  // Within the last minute.
  std::map<nic::Address, Kept> reports_;
  std::map<nic::Address, std::future<ProbeReport>> running_;  // Last, so that they end first.
};

}  // namespace ganglion::agent
