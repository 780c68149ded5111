#pragma once

#include <deque>

#include "agent/perceive/incident.h"

namespace ganglion::agent::defend {

// A bounded sample whose weights add up, on average, to those of all that was offered.
class ThinnedSample {
 public:
  explicit ThinnedSample(size_t capacity) : capacity_(capacity) {}

  void add(Observation o);
  template <typename Predicate>
  void erase_if(Predicate predicate) {
    std::erase_if(kept_, predicate);
    // Once a flood has been taken out, what follows need not be thinned as hard.
    if (kept_.size() < capacity_ / 4) least_weight_ = 0;
  }
  const Sample& kept() const { return kept_; }

 private:
  bool survives(Observation& o);

  size_t capacity_;
  float least_weight_ = 0;
  Sample kept_;
  Random random_{1};
};

// The traffic that raised no alarm, for the twin: the last few minutes of it on a busy link, and up
// to some hours on a quiet one.
class TrafficMemory {
 public:
  void add(const Observation& o);

  template <typename Predicate>
  Sample recall(Predicate wanted) const {
    Sample found;
    for (const Generation& generation : generations_) {
      const Sample& kept = generation.sample.kept();
      std::copy_if(kept.begin(), kept.end(), std::back_inserter(found), wanted);
    }
    return found;
  }

  template <typename Predicate>
  void forget(Predicate predicate) {
    for (Generation& generation : generations_) generation.sample.erase_if(predicate);
  }

 private:
  struct Generation {
    int64_t start;
    ThinnedSample sample;
  };

  std::deque<Generation> generations_;
};

}  // namespace ganglion::agent::defend
