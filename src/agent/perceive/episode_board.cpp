#include "agent/perceive/episode_board.h"

#include "agent/perceive/histogram.h"

namespace ganglion::agent {
namespace {

constexpr int64_t kFloodClaimsFor = 2 * nic::kSecond;
constexpr float kSecondsToLearnBaseline = 5;
constexpr size_t kMaxBlocksInEpisode = 256;

// Bombed blocks within one /16, or one IPv6 /32, are one event.
bool are_neighbours(nic::Address a, nic::Address b) {
  return nic::Prefix(a, a.is_v4() ? 112 : 32).contains(b);
}

}  // namespace

inline Episode* EpisodeBoard::find(Scope scope, const Observation& packet) {
  const auto index = static_cast<size_t>(scope);
  if (open_in_scope_[index] == 0) return nullptr;
  const uint64_t key = scope_key(scope, packet);
  if (last_lookup_[index].key != key) {
    const auto found = by_key_.find(key);
    last_lookup_[index] = {key, found == by_key_.end() ? nullptr : found->second};
  }
  return last_lookup_[index].episode;
}

Episode* EpisodeBoard::open(Scope scope, const Observation& packet, int64_t wall_offset) {
  auto episode = std::find_if(episodes_.begin(), episodes_.end(), [&](const Episode& e) {
    return scope == Scope::kBlock && e.scope == scope && e.keys.size() < kMaxBlocksInEpisode &&
           are_neighbours(e.first.packet.destination, packet.packet.destination);
  });
  if (episode == episodes_.end()) {
    // Scanners are many, and must not leave a flood without room.
    const size_t in_scope = open_in_scope_[static_cast<size_t>(scope)];
    if (episodes_.size() == kMaxEpisodes ||
        (scope > Scope::kHost && in_scope >= kMaxEpisodes / 4)) {
      ++refused_;
      return nullptr;
    }
    episode =
        episodes_.insert(episode, {.scope = scope, .first = packet, .wall_offset = wall_offset});
    episode->id = ++opened_;
    ++open_in_scope_[static_cast<size_t>(scope)];
  }
  episode->keys.push_back(scope_key(scope, packet));
  last_lookup_ = {};
  return by_key_[episode->keys.back()] = &*episode;
}

void EpisodeBoard::raise(Scope scope, const Observation& packet, const Meter& meter,
                         int64_t wall_offset) {
  Episode* episode =
      find(scope == Scope::kHost && is_bombed(packet) ? Scope::kBlock : scope, packet);
  if (episode == nullptr) episode = open(scope, packet, wall_offset);
  if (episode == nullptr) return;
  Tally& tally = episode->tally(packet.vector);
  if (!tally.alarmed) {
    tally.alarmed = true;
    tally.onset = meter.onset;
    if (meter.learned_seconds >= kSecondsToLearnBaseline) tally.baseline = meter.baseline;
  }
  tally.last_alarm = std::max(tally.last_alarm, meter.updated);
  episode->last_alarm = std::max(episode->last_alarm, meter.updated);
}

[[gnu::always_inline]] inline bool EpisodeBoard::offer(Scope scope, const Observation& packet) {
  Episode* episode = find(scope, packet);
  if (episode == nullptr) return false;
  const Tally& tally = episode->tally(packet.vector);
  if (scope <= Scope::kHost && (!tally.alarmed || packet.time < tally.onset ||
                                packet.time > tally.last_alarm + kFloodClaimsFor)) {
    return false;
  }
  episode->claim(packet);
  return true;
}

[[gnu::always_inline]] inline bool EpisodeBoard::claim(const Observation& packet) {
  if (packet.vector == Vector::kTrusted || episodes_.empty()) return false;
  const bool by_prober = packet.is_probe && offer(Scope::kProber, packet);
  if (is_flood(packet.vector)) {
    return offer(Scope::kBlock, packet) || offer(Scope::kHost, packet) || by_prober;
  }
  if (packet.vector == Vector::kArpRequest) return by_prober;
  return offer(is_pairwise(packet.vector) ? Scope::kPair : Scope::kLink, packet) || by_prober;
}

[[gnu::flatten]] void EpisodeBoard::share_out(std::span<const Observation> packets,
                                              Reservoir& unclaimed) {
  for (const Observation& packet : packets) {
    if (!claim(packet)) unclaimed.offer(packet);
  }
}

bool EpisodeBoard::is_flooded(const Observation& packet) {
  return find(Scope::kHost, packet) != nullptr || find(Scope::kBlock, packet) != nullptr;
}

bool EpisodeBoard::is_bombed(const Observation& packet) {
  const Episode* episode = find(Scope::kBlock, packet);
  return episode != nullptr && episode->tally(packet.vector).alarmed;
}

std::list<Episode> EpisodeBoard::close_before(int64_t time) {
  std::list<Episode> closed;
  for (auto next = episodes_.begin(); next != episodes_.end();) {
    const auto episode = next++;
    if (episode->last_alarm >= time) continue;
    for (const uint64_t key : episode->keys) by_key_.erase(key);
    --open_in_scope_[static_cast<size_t>(episode->scope)];
    last_lookup_ = {};
    closed.splice(closed.end(), episodes_, episode);
  }
  return closed;
}

bool is_spread_over_block(const Observation& example, std::span<const Observation> packets) {
  constexpr double kEnough = 128;
  const nic::Prefix block = block_of(example.packet.destination);
  Histogram<nic::Address> hosts;
  for (auto o = packets.rbegin(); o != packets.rend() && hosts.total() < kEnough; ++o) {
    if (o->vector == example.vector && block.contains(o->packet.destination)) {
      hosts.add(o->packet.destination, 1);
    }
  }
  return hosts.distinct() >= 8 && hosts.share_of_top(4) < 0.7;
}

}  // namespace ganglion::agent
