#pragma once

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "agent/perceive/observation.h"
#include "agent/troubleshoot/service.h"

namespace ganglion::agent {

constexpr int64_t kMillisecond = nic::kSecond / 1000;

// What happened to one service in a slice of time.
struct SliceTally {
  enum Event : uint8_t {
    kSegments,
    kServerSegments,  // Those of them that the server sent.
    kLargeDelivered,
    kLargeCameThrough,  // After it was taken for lost in a black hole.
    kRoundTrips,        // From the capture to the server and back.
    kSlowerRoundTrips,  // Well above the best to the same host.
    kClientRoundTrips,
    kSlowerClientRoundTrips,
    kAccepted,
    kHandshakes,  // Those that could be timed.
    kRequests,    // The first of a connection.
    kReplies,
    kDnsAnswers,
    kDnsUnseen,  // No answer was seen, but the capture may be one-way.
    kSyns,
    // The rest are signs of trouble.
    kResent,
    kServerResent,
    kResentSmall,
    kResentOnRequest,
    kStuck,
    kLargeLost,
    kTooBig,
    kOutages,
    kZeroWindows,
    kSynRetries,
    kRefusals,
    kUnreachables,
    kLongHandshakes,
    kSlowReplies,
    kSlowRequests,
    kDnsSilences,
    kDnsSlowAnswers,
    kDnsErrors,
    kNewOwners,
    kRivalOwners,
    kEventCount,
  };
  // The largest of each, for the evidence. Times are in milliseconds.
  enum Peak : uint8_t {
    kRepeats,
    kLostBytes,
    kToldMtu,
    kRoundTripRise,
    kOutageTime,
    kShutTime,
    kHandshakeTime,
    kReplyTime,
    kRequestTime,
    kDnsTime,
    kPeakCount,
  };

  Service service;
  nic::Address client;               // The last that had trouble, or else any.
  nic::Address receiver;             // Whose window is shut.
  std::array<nic::Mac, 2> owners{};  // The earlier, then the later.
  std::array<uint32_t, kEventCount> counts{};
  std::array<uint32_t, kPeakCount> peaks{};

  void raise(Peak peak, int64_t value) {
    peaks[peak] = static_cast<uint32_t>(std::clamp<int64_t>(value, peaks[peak], UINT32_MAX));
  }
  bool shows_trouble() const;
  // For the same traffic seen on another port, which must not count twice.
  void overlay(const SliceTally& other);
};

// The tallies of the current slice.
class Ledger {
 public:
  static constexpr size_t kMaxServices = 4096;

  Ledger() : slots_(2 * kMaxServices) { tallies_.reserve(kMaxServices); }

  // Once the ledger is three quarters full, only trouble opens a new tally. What finds no room is
  // written to a tally that nobody reads.
  SliceTally& count(const Service& service, nic::Address client, SliceTally::Event event,
                    uint32_t amount = 1);
  std::vector<SliceTally> take();
  uint64_t left_out() const { return left_out_; }

 private:
  std::vector<uint16_t> slots_;  // Indexes from 1.
  std::vector<SliceTally> tallies_;
  SliceTally overflow_;
  uint64_t left_out_ = 0;
};

// A fixed table in which a new key displaces whichever held its slot. `Entry` has a 32-bit `tag`.
template <typename Entry, size_t kSize>
class SlotTable {
 public:
  static uint32_t tag_of(uint64_t hash) { return static_cast<uint32_t>(hash >> 32) | 1; }

  Entry* find(uint64_t hash) {
    Entry& entry = entries_[hash % kSize];
    return entry.tag == tag_of(hash) ? &entry : nullptr;
  }
  Entry& claim(uint64_t hash) {
    Entry& entry = entries_[hash % kSize];
    if (entry.tag != tag_of(hash)) entry = {.tag = tag_of(hash)};
    return entry;
  }

 private:
  std::vector<Entry> entries_ = std::vector<Entry>(kSize);
};

// Tells a client that needs a service from a scanner that only knocks.
class Acquaintance {
 public:
  void note_working(const Service& service) { working_.claim(key_of(service)); }
  bool has_worked(const Service& service) { return working_.find(key_of(service)) != nullptr; }
  // Whether this failure says something about the service: it has worked before, or this client
  // insists on it and is not failing all over the place.
  bool minds_failure(const Service& service, nic::Address client, int64_t now);

 private:
  struct Known {
    uint32_t tag = 0;
  };
  struct Knocks {
    uint32_t tag = 0;
    uint64_t value = 0;  // A count, or for a client one bit for each service.
    int64_t time = 0;
  };

  static uint64_t key_of(const Service& service) { return hash_of(service.host, service.port); }

  SlotTable<Known, 1 << 15> working_;
  SlotTable<Knocks, 1 << 12> by_pair_;
  SlotTable<Knocks, 1 << 12> by_client_;
};

// What the trackers of the different protocols share.
struct TrackingContext {
  std::vector<nic::Prefix> protect;  // Empty for every address.
  uint64_t salt = 0;
  Ledger ledger;
  Acquaintance acquaintance;
  uint64_t conversations = 0;  // TCP connections, attempts at one, and DNS queries.
  uint64_t untracked = 0;      // Those that the tables had no room for.

  // A capture with no more than this may have been cut down to the trouble.
  bool is_sparse() const { return conversations <= 6; }
  bool covers(nic::Address one, nic::Address other) const;
  bool minds_failure(const Service& service, nic::Address client, int64_t now) {
    return acquaintance.minds_failure(service, client, now) || is_sparse();
  }
};

}  // namespace ganglion::agent
