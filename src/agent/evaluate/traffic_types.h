#pragma once

#include <span>
#include <string_view>

#include "agent/reason/diagnosis.h"

namespace ganglion::agent {

// A kind of attack that can be generated, with the topics of notes that speak of it.
struct TrafficType {
  Diagnosis kind;
  std::string_view topics;      // Separated by spaces.
  std::string_view unclear;     // Topics that a reader could take either way.
  uint16_t reflector_port = 0;  // For amplification.

  bool is_covered_by(std::string_view topic) const;
  bool is_outside(std::string_view topic) const;
};

std::span<const TrafficType> traffic_types();
bool is_topic(std::string_view topic);

}  // namespace ganglion::agent
