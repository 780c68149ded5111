#pragma once

#include "agent/troubleshoot/ledger.h"

namespace ganglion::agent {

// Pairs DNS queries over UDP with their answers. When more are open than fit, it follows a sample.
class DnsTracker {
 public:
  static constexpr uint16_t kPort = 53;
  static constexpr size_t kMaxOpen = 4096;
  // Stub resolvers start to ask again after one or two seconds.
  static constexpr int64_t kPatience = 2 * nic::kSecond;

  explicit DnsTracker(TrackingContext& context)
      : context_(context), ring_(kMaxOpen), index_(4 * kMaxOpen) {}

  void see(const nic::Packet& packet, nic::Bytes payload, int64_t now);
  // The capture holds packets to this address, so it would show the answers to its queries too.
  void note_reached(nic::Address client) { reached_.claim(hash_of(client, 0)); }
  void see_unreachable(const nic::Packet& quoted);
  void end_slice(int64_t now);

 private:
  struct Query {
    uint64_t hash = 0;  // 0 once it is settled.
    int64_t time = 0;
    nic::Address client;
    nic::Address server;
    bool was_repeated = false;
  };
  struct Reached {
    uint32_t tag = 0;
  };

  TrackingContext& context_;
  std::vector<Query> ring_;      // In order of time.
  std::vector<uint16_t> index_;  // Places in the ring, by hash.
  uint64_t oldest_ = 0;
  uint64_t newest_ = 0;
  SlotTable<Reached, 1 << 13> reached_;
  SlotTable<Reached, 1 << 12> expired_;
};

}  // namespace ganglion::agent
