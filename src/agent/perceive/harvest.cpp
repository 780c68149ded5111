// The part of Perception that only the live agent uses.
#include "agent/perceive/perception.h"

namespace ganglion::agent {

Harvest Perception::harvest(int64_t unix_ns) {
  // Carpet bombing is told from one batch, so a batch of a few samples is left to grow.
  constexpr size_t kEnoughToReview = 48;
  constexpr int64_t kLongestHeld = nic::kSecond / 4;
  const int64_t now = clock_.advance(unix_ns);
  const bool is_calm = alarms_.empty() && board_.open_episodes().empty();
  if (batch_size_ == 0 || (!is_calm && batch_size_ >= kEnoughToReview) ||
      now - batch_[0].time >= (is_calm ? nic::kSecond : kLongestHeld)) {
    review_batch();
  }
  Harvest harvest{.wall_offset = clock_.wall_offset()};
  history_.drain_into(harvest.unclaimed);
  for (Episode& episode : board_.open_episodes()) {
    Sample packets;
    for (Tally& tally : episode.tallies) tally.packets.drain_into(packets);
    if (!packets.empty()) harvest.claims.push_back({episode, std::move(packets)});
  }
  return harvest;
}

std::vector<Baseline> Perception::baselines() const {
  constexpr float kLeastRate = 0.01F;
  return meters_.baselines(kLeastRate);
}

void Perception::restore(std::span<const Baseline> baselines) {
  for (const Baseline& saved : baselines) {
    meters_.touch(saved.key, clock_.now())
        .remember(saved.packets_per_second, saved.learned_seconds);
  }
}

}  // namespace ganglion::agent
