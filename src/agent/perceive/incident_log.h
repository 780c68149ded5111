#pragma once

#include <vector>

#include "agent/perceive/incident.h"

namespace ganglion::agent {

// Whether `minor` is only another view of `major`, or its victim's replies.
bool is_part_of(const Incident& minor, const Incident& major);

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
