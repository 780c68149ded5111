#pragma once

#include <map>
#include <span>
#include <vector>

#include "agent/perceive/incident.h"
#include "nic/device/queue_reading.h"

namespace ganglion::agent {

// Finds congestion in readings of queues that are taken several times a second. For one thread.
class QueueWatch {
 public:
  static constexpr size_t kMaxQueues = 1024;
  static constexpr size_t kMaxEnded = 64;

  // Takes a reading of every queue; one that is left out is gone. Returns the congestion that
  // these readings have newly established.
  std::vector<Congestion> observe(int64_t unix_ns, std::span<const nic::QueueReading> readings);

  // What has ended and what goes on, in order of start.
  std::vector<Congestion> all() const;
  // Puts beside an incident the congestion that overlaps it.
  void add_to(Evidence& evidence) const;
  // Readings of queues that there was no room for, and old congestion that was forgotten.
  uint64_t left_out() const { return left_out_; }

 private:
  struct Track {
    nic::QueueReading last;
    int64_t time = 0;
    std::optional<Congestion> open;
    uint64_t passed_at_start = 0;
    std::optional<int64_t> standing_since;
    bool is_established = false;
  };

  // Returns whether this reading establishes the open congestion.
  bool update(Track& track, int64_t time, const nic::QueueReading& now);
  void close(Track& track);

  std::map<std::string, Track> tracks_;
  std::vector<Congestion> ended_;
  uint64_t left_out_ = 0;
};

}  // namespace ganglion::agent
