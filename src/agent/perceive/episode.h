#pragma once

#include <array>

#include "agent/perceive/sketches.h"

namespace ganglion::agent {

// What a meter, and the episode that it opens, is about.
enum class Scope : uint8_t { kBlock, kHost, kProber, kPair, kLink };

// The same for all packets that belong together in the scope.
[[gnu::always_inline]] inline uint64_t scope_key(Scope scope, const Observation& o) {
  const nic::Packet& p = o.packet;
  switch (scope) {
    case Scope::kBlock:
      return hash_of(block_of(p.destination).first(), 1);
    case Scope::kHost:
      // A busy site's requests must not be swept into a flood that happens to hit it.
      return hash_of(p.destination, o.vector == Vector::kHttpRequest ? 7 : 2);
    case Scope::kProber:
      return hash_of(p.source, 3);
    case Scope::kPair:
      return mix64(hash_of(p.source, 4) + hash_of(p.destination, 4) + p.protocol +
                   (p.is_udp() ? uint64_t{o.content} << 8 : 0));
    case Scope::kLink:
      return mix64(p.is_arp ? 5 : 6);
  }
  return 0;
}

// One vector's part in an episode.
struct Tally {
  bool alarmed = false;
  int64_t onset = 0;
  int64_t last_alarm = 0;
  float baseline = -1;  // Negative if too little quiet time came before.
  Reservoir packets;
};

// An event while it lasts: from a first alarm until a minute passes without one.
struct Episode {
  Scope scope = Scope::kHost;
  std::vector<uint64_t> keys;  // Several for carpet bombing across neighbouring blocks.
  Observation first;
  int64_t wall_offset = 0;
  int64_t last_alarm = 0;
  std::array<Tally, kVectorCount> tallies;
  DistinctCounter sources;
  int64_t window_start = 0;
  double window_packets = 0;
  double peak_packets = 0;             // In any one second.
  int64_t age_to_look = nic::kSecond;  // For Perception::look().
  uint64_t id = 0;

  Tally& tally(Vector vector) { return tallies[static_cast<size_t>(vector)]; }
  const Tally& tally(Vector vector) const { return tallies[static_cast<size_t>(vector)]; }

  void claim(const Observation& o) {
    tally(o.vector).packets.offer(o);
    sources.add(mix64(o.packet.source.high * 3 + o.packet.source.low));
    if (o.time - window_start >= nic::kSecond) {
      window_start = o.time;
      window_packets = 0;
    }
    window_packets += o.weight;
    peak_packets = std::max(peak_packets, window_packets);
  }
};

}  // namespace ganglion::agent
