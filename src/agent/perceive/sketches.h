#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <vector>

#include "agent/perceive/observation.h"

namespace ganglion::agent {

// A uniform sample of a stream.
class Reservoir {
 public:
  Reservoir() = default;
  explicit Reservoir(size_t capacity) : capacity_(capacity) {}

  void offer(const Observation& observation) {
    if (++seen_ >= next_kept_) keep(observation);
  }

  const std::vector<Observation>& kept() const { return kept_; }
  uint64_t seen() const { return seen_; }
  // How many of the stream each kept observation stands for.
  float weight() const {
    return kept_.empty() ? 1 : static_cast<float>(seen_) / static_cast<float>(kept_.size());
  }
  // Appends what was kept, each with its weight, and starts again.
  void drain_into(std::vector<Observation>& out) {
    const float each = weight();
    for (const Observation& o : kept_) out.emplace_back(o).weight *= each;
    kept_.clear();
    seen_ = next_kept_ = 0;
  }

 private:
  [[gnu::noinline]] void keep(const Observation& observation) {
    if (kept_.size() < capacity_) {
      kept_.push_back(observation);
      return;
    }
    kept_[random_.below(capacity_)] = observation;
    // From n seen, the chance of keeping none before the m-th is (n/m)^capacity.
    const double stretch = std::pow(1 - random_.unit(), -1 / static_cast<double>(capacity_));
    next_kept_ = static_cast<uint64_t>(static_cast<double>(seen_) * stretch) + 1;
  }

  size_t capacity_ = 2048;
  std::vector<Observation> kept_;
  uint64_t seen_ = 0;
  uint64_t next_kept_ = 0;
  Random random_{1};
};

// Counts distinct hashes to about 3% (HyperLogLog).
class DistinctCounter {
 public:
  void add(uint64_t hash) {
    uint8_t& rank = ranks_[hash % kRegisters];
    rank = std::max(rank, static_cast<uint8_t>(std::countl_zero(hash | kRegisters) + 1));
  }

  double estimate() const {
    double sum = 0;
    double empty = 0;
    for (const uint8_t rank : ranks_) {
      sum += std::ldexp(1.0, -rank);
      empty += rank == 0 ? 1 : 0;
    }
    constexpr double kSize = kRegisters;
    const double raw = 0.7205 * kSize * kSize / sum;
    return raw < 2.5 * kSize && empty > 0 ? kSize * std::log(kSize / empty) : raw;
  }

 private:
  static constexpr uint64_t kRegisters = 1024;
  std::array<uint8_t, kRegisters> ranks_{};
};

}  // namespace ganglion::agent
