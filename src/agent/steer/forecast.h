#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "nic/frame.h"

namespace ganglion::agent::steer {

// The traffic that the twin replays, and that "the present load" is the mean of.
constexpr int64_t kWindow = nic::kSecond;

// The bits of the last 16 seconds, in bins. `end` is always a multiple of kBin.
class LoadHistory {
 public:
  static constexpr int64_t kBin = nic::kSecond / 10;

  void add(int64_t time, double bits);
  // Evenly over [from, to).
  void spread(int64_t from, int64_t to, double bits);

  // Bits a second over the window that ends at `end`.
  double level(int64_t end) const;
  // By how much the level grows in a second; 0 unless it has grown steadily and beyond its noise.
  // One step, however high, is no trend.
  double growth(int64_t end) const;

 private:
  static constexpr int64_t kBins = 192;

  std::vector<double> rates_before(int64_t end_bin, int64_t count) const;

  std::array<double, kBins> bits_{};
  int64_t oldest_ = -1;
  int64_t newest_ = 0;
};

}  // namespace ganglion::agent::steer
