#pragma once

#include <atomic>

#include "nic/packet/packet.h"
#include "nic/port/queue.h"

namespace ganglion::rules {

// The XDP program's challenge, for a wire: a SYN is answered by a SYN-ACK that acknowledges a
// cookie, and a real TCP proves its address by resetting that. It is thread-safe.
class WireChallenge {
 public:
  // The answers to one burst, which go back where it came from.
  class Answers {
   public:
    std::span<const nic::Frame> frames() const { return std::span(frames_).first(count_); }
    void clear() { count_ = 0; }

   private:
    friend WireChallenge;

    std::array<std::array<uint8_t, 96>, nic::kMaxBurst> bytes_{};
    std::array<nic::Frame, nic::kMaxBurst> frames_;
    size_t count_ = 0;
  };

  WireChallenge();

  static bool is_syn(const nic::Packet& packet);
  bool is_proven(nic::Address source, int64_t now_ns) const;
  // Whether this is the reset that a challenge asked for.
  bool accept_proof(const nic::Packet& packet, int64_t now_ns);
  // `frame` is Ethernet with nothing but VLAN tags before `syn`.
  void answer(const nic::Frame& frame, const nic::Packet& syn, int64_t now_ns,
              Answers& answers) const;

 private:
  uint32_t cookie(const nic::Packet& packet, uint64_t epoch) const;
  uint64_t hash_of(nic::Address source) const;

  std::array<unsigned long long, 2> secret_{};
  // A source's hash names its place and fills the upper bits there; the rest are when it was
  // proven. A newer source takes an older one's place.
  std::vector<std::atomic<uint64_t>> proven_;
};

}  // namespace ganglion::rules
