#pragma once

#include "rules/rule.h"

namespace ganglion::agent {

// Whether the input said nothing about this field of the packet, as flow records mostly do.
bool lacks(const nic::Packet& packet, rules::Field field);

// Whether a match takes a packet. It may, where that turns on something that the packet lacks.
enum class Fit : uint8_t { kNo, kMaybe, kYes };
Fit fit(const rules::Match& match, const nic::Packet& packet);

inline bool surely_takes(const rules::Match& match, const nic::Packet& packet) {
  return match.matches(packet) && (packet.lacks == 0 || fit(match, packet) == Fit::kYes);
}

}  // namespace ganglion::agent
