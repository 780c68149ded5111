#pragma once

#include <vector>

#include "agent/perceive/incident.h"

namespace ganglion::agent {

// Keeps the largest incidents, and one for each event where several meters saw it.
class IncidentLog {
 public:
  static constexpr size_t kMaxIncidents = 64;

  // Returns whether it is an event of its own, and not another view of one that is known.
  bool add(Incident incident);
  // In order of their start.
  std::vector<Incident> take();
  uint64_t dropped() const { return dropped_; }

 private:
  std::vector<Incident> incidents_;
  uint64_t dropped_ = 0;
};

}  // namespace ganglion::agent
