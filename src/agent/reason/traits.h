#pragma once

#include "agent/perceive/incident.h"

namespace ganglion::agent {

enum class Count : uint8_t { kNone, kOne, kFew, kMany };
enum class Size : uint8_t { kTiny, kSmall, kLarge };
enum class Pace : uint8_t { kSlow, kBrisk, kFast };

// A candidate that removes less of the attack than this is not worth a rule.
constexpr double kUsefulShare = 0.5;

// Evidence in coarse steps. A small model reads words far better than digits, and the heuristic
// gets the same steps so that the two can be compared.
struct Traits {
  Count senders = Count::kOne;
  Count hosts = Count::kOne;
  Count ports = Count::kNone;
  Size size = Size::kTiny;
  Pace pace = Pace::kSlow;
  bool fixed_source_port = false;
  bool repeats = false;  // Each host and port is hit many times.
  bool fragmented = false;
  bool has_tcp_options = false;
  bool heavy_clients = false;
  bool same_path = false;
  bool above_baseline = false;
};

Traits traits_of(const Evidence& evidence);

}  // namespace ganglion::agent
