#pragma once

#include <span>

#include "agent/perceive/capture_clock.h"
#include "base/json_text.h"

namespace ganglion::serve::dashboard {

// The rates over a capture whose length is not known beforehand: the steps double as it goes on.
class CaptureProfile {
 public:
  static constexpr size_t kMaxSteps = 256;

  void observe(std::span<const nic::Frame> frames);
  // In the form of History::json(), with only packets and bits.
  JsonObject json() const;

 private:
  struct Step {
    double unix_seconds = 0;  // Each has its own, since a capture's clock may jump.
    double packets = 0;
    double bits = 0;
  };

  double step_seconds() const { return static_cast<double>(step_ns_) / nic::kSecond; }
  void reach(int64_t now_ns);

  agent::CaptureClock clock_;
  int64_t step_ns_ = nic::kSecond / 512;
  std::vector<Step> steps_;
};

}  // namespace ganglion::serve::dashboard
