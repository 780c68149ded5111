#pragma once

#include <list>
#include <span>
#include <unordered_map>

#include "agent/perceive/episode.h"
#include "agent/perceive/meter_table.h"

namespace ganglion::agent {

// The open episodes: which alarms start or extend one, and which packets each claims.
class EpisodeBoard {
 public:
  static constexpr size_t kMaxEpisodes = 256;

  // `packet` is one that `meter` counted. Raise block alarms before host alarms.
  void raise(Scope scope, const Observation& packet, const Meter& meter, int64_t wall_offset);
  // Hands each packet to every episode that it belongs to, or else to `unclaimed`.
  void share_out(std::span<const Observation> packets, Reservoir& unclaimed);
  bool is_flooded(const Observation& packet);
  // Whether packets like this one are already known to be spread over its block.
  bool is_bombed(const Observation& packet);
  // Removes the episodes whose last alarm came before `time`.
  std::list<Episode> close_before(int64_t time);

  std::list<Episode>& open_episodes() { return episodes_; }
  uint64_t refused() const { return refused_; }

 private:
  Episode* find(Scope scope, const Observation& packet);
  Episode* open(Scope scope, const Observation& packet, int64_t wall_offset);
  bool claim(const Observation& packet);
  bool offer(Scope scope, const Observation& packet);

  struct LastLookup {
    uint64_t key = 0;
    Episode* episode = nullptr;
  };

  std::list<Episode> episodes_;
  std::unordered_map<uint64_t, Episode*> by_key_;
  std::array<size_t, 5> open_in_scope_{};
  std::array<LastLookup, 5> last_lookup_{};
  uint64_t refused_ = 0;
  uint64_t opened_ = 0;
};

// Whether packets like `example` fall on many hosts of its block and not mainly on a few.
bool is_spread_over_block(const Observation& example, std::span<const Observation> packets);

}  // namespace ganglion::agent
