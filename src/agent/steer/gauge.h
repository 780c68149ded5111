#pragma once

#include <deque>

#include "agent/steer/replay.h"

namespace ganglion::agent::steer {

// What one link's counters have said over the last second.
class LinkGauge {
 public:
  // What was offered to the queue since the last reading. Empty if that cannot be known.
  struct Offer {
    int64_t since = 0;
    double bits = 0;
  };

  std::optional<Offer> record(int64_t time, LinkReading reading);
  void forget() { readings_.clear(); }

  // The kernel's figures. A queue that stays full while it drains more slowly corrects the rate.
  Bottleneck bottleneck() const;
  double standing_bytes() const;
  bool is_lossless() const;
  bool has_shaped() const;
  // What packets met in the first lane or in the ordinary one. Empty with no queue to read.
  std::optional<Quality> measured(bool is_first) const;

 private:
  void learn_rate();

  std::deque<std::pair<int64_t, LinkReading>> readings_;
  double learned_rate_ = 0;
  int64_t learned_at_ = 0;
};

}  // namespace ganglion::agent::steer
