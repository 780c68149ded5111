#pragma once

#include <cstdlib>

#include "nic/frame.h"

namespace ganglion::agent {

// Turns timestamps that jump or run backwards into time that only moves on.
class CaptureClock {
 public:
  int64_t advance(int64_t timestamp) {
    const int64_t step = timestamp - latest_;
    if (step > kLongestStep || step < -kJitter) [[unlikely]] {
      jump(timestamp);
    } else if (step > 0) {
      latest_ = timestamp;
      now_ += step;
    }
    return now_;
  }

  int64_t now() const { return now_; }
  // Add this to a recent capture time to get the Unix time.
  int64_t wall_offset() const { return latest_ - now_; }
  uint64_t jumps() const { return jumps_; }

 private:
  static constexpr int64_t kJitter = 2 * nic::kSecond;
  static constexpr int64_t kLongestStep = 120 * nic::kSecond;
  // Long enough that sparse events do not look like a burst, and too short to end an incident.
  static constexpr int64_t kJumpCountsAs = 30 * nic::kSecond;

  void jump(int64_t timestamp) {
    if (latest_ != kUnset) {
      ++jumps_;
      // Two interleaved clocks alternate; going back to the other one takes no time.
      const bool returning = std::abs(timestamp - before_jump_) <= kJitter;
      if (timestamp > latest_ && !returning) now_ += kJumpCountsAs;
    }
    before_jump_ = latest_;
    latest_ = timestamp;
  }

  static constexpr int64_t kUnset = -1000 * nic::kSecond;
  int64_t latest_ = kUnset;
  int64_t before_jump_ = kUnset;
  int64_t now_ = 0;
  uint64_t jumps_ = 0;
};

}  // namespace ganglion::agent
