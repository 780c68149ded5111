#pragma once

#include <memory>

#include "agent/perceive/incident.h"
#include "agent/troubleshoot/finding.h"

namespace ganglion::agent {

struct CapturedFault {
  FaultFinding finding;       // As it showed most clearly.
  int64_t start_unix_ns = 0;  // When there was first enough evidence.
  int64_t end_unix_ns = 0;
};

struct CapturedFaults {
  std::vector<CapturedFault> faults;  // In order of start.
  uint64_t left_out = 0;              // Conversations, events and faults that found no room.
};

// Diagnoses the faults in a capture that is read once.
class CaptureDiagnosis {
 public:
  static constexpr size_t kMaxFaults = 256;

  explicit CaptureDiagnosis(std::vector<nic::Prefix> protect);
  ~CaptureDiagnosis();

  void observe(std::span<const nic::Frame> frames);
  // Leaves out what the capture's attacks explain.
  CapturedFaults finish(std::span<const Incident> incidents);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ganglion::agent
