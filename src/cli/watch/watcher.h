#pragma once

#include <mutex>

#include "agent/perceive/perception.h"
#include "agent/perceive/queue_watch.h"
#include "cli/report/report.h"
#include "nic/port/port.h"

namespace ganglion::cli {

// What `watch` knows of its ports' traffic and queues.
class Watcher {
 public:
  explicit Watcher(std::vector<nic::Prefix> protect) : perception_(std::move(protect)) {}

  // For each port, before any of the calls below.
  void add(const nic::Port& port) { ports_.push_back(&port); }

  // For the packet threads. They share one perception, since an attack is spread over all queues.
  void see(std::span<const nic::Frame> frames);
  // Reads the queues, and returns a line for each incident and congestion that is new.
  std::vector<std::string> news();
  // Once the packet threads have stopped.
  Result<Report> finish();

 private:
  std::vector<agent::Congestion> read_queues();

  std::vector<const nic::Port*> ports_;
  agent::QueueWatch queues_;
  std::mutex mutex_;
  agent::Perception perception_;  // Guarded by `mutex_`.
};

}  // namespace ganglion::cli
