#include "agent/defend/traffic_memory.h"

namespace ganglion::agent::defend {

bool ThinnedSample::survives(Observation& o) {
  if (o.weight >= least_weight_) return true;
  if (!random_.chance(o.weight / least_weight_)) return false;
  o.weight = least_weight_;
  return true;
}

void ThinnedSample::add(Observation o) {
  if (survives(o)) kept_.push_back(o);
  while (kept_.size() >= capacity_) {
    const double mean = total_weight(kept_) / static_cast<double>(kept_.size());
    least_weight_ = static_cast<float>(1.5 * std::max<double>(least_weight_, mean));
    size_t survivors = 0;
    for (Observation& kept : kept_) {
      if (survives(kept)) kept_[survivors++] = kept;
    }
    kept_.resize(survivors);
  }
}

void TrafficMemory::add(const Observation& o) {
  constexpr size_t kGenerations = 4;
  constexpr size_t kCapacity = 16384;
  const auto is_over = [&](const Generation& last) {
    const bool is_filled = last.sample.kept().size() >= kCapacity / 2;
    return o.time - last.start >= (is_filled ? 60 : 3600) * nic::kSecond;
  };
  if (generations_.empty() || is_over(generations_.back())) {
    if (generations_.size() == kGenerations) generations_.pop_front();
    generations_.push_back({o.time, ThinnedSample(kCapacity)});
  }
  generations_.back().sample.add(o);
}

}  // namespace ganglion::agent::defend
