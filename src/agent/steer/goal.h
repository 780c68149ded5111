#pragma once

#include <optional>
#include <string>
#include <vector>

#include "agent/notes/note.h"
#include "nic/packet/packet.h"

namespace ganglion::agent {

// What a line of the notes file asks for one service, such as "Keep the video stream to 10.0.2.5
// port 5004 under 20 ms and 0.1% loss". It has at least one of the two limits.
struct Goal {
  static constexpr size_t kMaxSources = 64;
  static constexpr size_t kMaxPortRanges = 8;
  static constexpr double kMaxDelay = 10;

  size_t line = 0;
  std::string text;
  nic::Prefix destination;
  std::vector<nic::Address> sources;  // Each list is empty for any.
  std::vector<PortRange> destination_ports;
  std::vector<PortRange> source_ports;
  std::optional<uint8_t> protocol;
  std::optional<double> delay;  // In seconds, for 99% of the packets.
  std::optional<double> loss;   // As a share.
  Schedule schedule;

  bool covers(const nic::Packet& packet) const;
  // "UDP to 10.0.2.5 port 5004".
  std::string service() const;
  // "delay under 20 ms, loss under 0.1%".
  std::string limits() const;
};

// The first this many of a file are pursued.
constexpr size_t kMaxGoals = 32;

bool looks_like_goal(const Note& note);
// Whether the line says nothing else, so that no incident should be judged by it.
bool is_only_a_goal(const Note& note);
// For a line that looks like a goal. The failure says what to write instead.
Result<Goal> read_goal(const Note& note);

}  // namespace ganglion::agent
