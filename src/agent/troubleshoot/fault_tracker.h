#pragma once

#include <atomic>
#include <span>

#include "agent/perceive/capture_clock.h"
#include "agent/troubleshoot/dns_tracker.h"
#include "agent/troubleshoot/tcp_tracker.h"

namespace ganglion::agent {

constexpr int64_t kFaultSlice = 250 * kMillisecond;
// A failover moves an address once. In a conflict it comes back, or two hosts answer together.
constexpr int64_t kComesBackWithin = 60 * nic::kSecond;

// The source ports of the agent's latest probes, whose packets must not count as a client's.
class ProbePorts {
 public:
  void add(uint16_t port) { ports_[next_++ % ports_.size()] = port; }
  bool has(uint16_t port) const;

 private:
  std::array<std::atomic<uint16_t>, 8> ports_{};
  std::atomic<size_t> next_ = 0;
};

// Turns the packets seen at one place into tallies. Its tables are fixed, and see() never
// allocates. For one thread at a time.
class FaultTracker {
 public:
  FaultTracker(std::vector<nic::Prefix> protect, uint64_t salt,
               const ProbePorts* probe_ports = nullptr);
  FaultTracker(const FaultTracker&) = delete;

  void see(const nic::Frame& frame);
  // What happened since the last call. `unix_ns` is the time on the frames' clock.
  std::vector<SliceTally> end_slice(int64_t unix_ns);

  bool is_sparse() const { return context_.is_sparse(); }
  // Conversations and events that the tables had no room for.
  uint64_t left_out() const { return context_.untracked + context_.ledger.left_out(); }

 private:
  struct Ownership {
    uint32_t tag = 0;
    nic::Mac owner{};
    nic::Mac rival{};
    int64_t claimed_at = 0;
    int64_t rival_at = 0;
    bool was_answer = false;
  };

  // The one that an address was last taken from. If it goes on using it, it was no failover.
  struct Dispossessed {
    nic::Address address;
    nic::Mac mac{};
    nic::Mac by{};
    int64_t time = 0;
  };

  void look_for_dispossessed(const nic::Packet& packet, int64_t now);
  void see_icmp(const nic::Packet& packet, nic::Bytes payload, int64_t now);
  void see_claim(const nic::Packet& packet, nic::Address address, const nic::Mac& mac,
                 bool is_answer, int64_t now);

  TrackingContext context_;
  const ProbePorts* probe_ports_;
  CaptureClock clock_;
  TcpTracker tcp_;
  DnsTracker dns_;
  SlotTable<Ownership, 1 << 13> owners_;
  std::optional<Dispossessed> dispossessed_;
};

// The address that an ICMPv6 neighbour advertisement is for, and the MAC that it gives if it gives
// one. `body` follows the first 8 bytes of the message.
struct NeighbourClaim {
  nic::Address address;
  std::optional<nic::Mac> mac;
};
std::optional<NeighbourClaim> read_neighbour_claim(nic::Bytes body);

}  // namespace ganglion::agent
