#pragma once

#include <array>
#include <utility>

#include "agent/perceive/observation.h"
#include "base/huge_vector.h"

namespace ganglion::agent {

// One conversation. The fields of its first packet are kept so that the packet can be rebuilt as
// good traffic once the conversation proves real.
struct Flow {
  uint32_t tag = 0;  // 0 when the slot is free.
  uint32_t sequence = 0;
  uint32_t acknowledgement = 0;
  uint32_t first_option = 0;
  uint16_t last_second = 0;
  uint16_t length = 0;
  uint16_t payload_length = 0;
  uint16_t window = 0;
  uint8_t ttl = 0;
  uint8_t tcp_flags = 0;
  uint8_t tcp_header_length = 0;
  uint8_t suspects = 0;  // Packets counted against the flow so far, up to 255.
  Vector vector = Vector::kTrusted;
  bool direction : 1 = false;  // Of the first packet.
  bool proven : 1 = false;
  bool answered : 1 = false;
  bool probed : 1 = false;
  bool finished : 1 = false;  // Closed by its client, or refused by its destination.

  static uint32_t tag_of(uint64_t hash) { return static_cast<uint32_t>(hash >> 32) | 1; }

  // Field by field: building a Flow and copying it stalls on store forwarding.
  void restart(uint64_t hash) {
    tag = tag_of(hash);
    sequence = acknowledgement = 0;
    suspects = 0;
    vector = Vector::kTrusted;
    direction = (hash & 1) != 0;
    proven = answered = probed = finished = false;
  }
};
static_assert(sizeof(Flow) == 32);

// A fixed two-way table. A new flow evicts an unproven one first, so a spoofed flood holds at most
// half of it and established conversations outlast the flood.
class FlowTable {
 public:
  FlowTable() : sets_(kSets) {}

  void prefetch(uint64_t hash) const { __builtin_prefetch(&sets_[index(hash)], 1); }

  const Flow* find(uint64_t hash) const {
    for (const Flow& flow : sets_[index(hash)].ways) {
      if (flow.tag == Flow::tag_of(hash)) return &flow;
    }
    return nullptr;
  }

  Flow* find(uint64_t hash) { return const_cast<Flow*>(std::as_const(*this).find(hash)); }

  // A flow that is new, or was silent for five minutes, comes back blank with `is_new` set.
  Flow& touch(uint64_t hash, int64_t now, bool& is_new) {
    const auto second = static_cast<uint16_t>(now >> 30);
    const auto idle = [second](const Flow& flow) {
      return static_cast<uint16_t>(second - flow.last_second);
    };
    const auto worth = [&](const Flow& flow) {
      const int rank = static_cast<int>(flow.tag != 0) +
                       (static_cast<int>(flow.proven) & static_cast<int>(idle(flow) < kMaxIdle));
      return (rank << 16) - idle(flow);
    };
    auto& [first, other] = sets_[index(hash)].ways;
    Flow* flow = first.tag == Flow::tag_of(hash) ? &first : &other;
    is_new = flow->tag != Flow::tag_of(hash) || idle(*flow) >= kMaxIdle;
    if (flow->tag != Flow::tag_of(hash)) {
      // Arithmetic, because a branch here is a coin toss under a flood.
      flow = &first + static_cast<int>(worth(first) > worth(other));
      evictions_ += flow->tag != 0 ? 1 : 0;
    }
    if (is_new) flow->restart(hash);
    flow->last_second = second;
    return *flow;
  }

  uint64_t evictions() const { return evictions_; }

 private:
  static constexpr size_t kSets = size_t{1} << 16;
  static constexpr uint16_t kMaxIdle = 280;  // In units of 2^30 ns.

  struct alignas(64) Set {
    std::array<Flow, 2> ways;
  };

  static size_t index(uint64_t hash) { return (hash >> 1) % kSets; }

  HugeVector<Set> sets_;
  uint64_t evictions_ = 0;
};

}  // namespace ganglion::agent
