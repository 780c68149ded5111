#pragma once

#include "agent/troubleshoot/ledger.h"
#include "agent/troubleshoot/suspect.h"

namespace ganglion::agent {

// Trouble that has not shown for this long is forgotten.
constexpr int64_t kTroubleMemory = 30 * nic::kSecond;

// How much proof a symptom needs.
enum class Proof : uint8_t {
  kRepeated,  // Several events, in several slices of time.
  kSingle,    // One event, for a capture that someone has cut down to the trouble.
};

// The recent past of one service.
class ServiceHistory {
 public:
  void add(const SliceTally& tally, int64_t now);

  // Whether anything is amiss, even if it is too little for a symptom.
  bool is_suspect(int64_t now) const;
  int64_t last_seen() const { return seen_at_; }
  bool answered_since(int64_t time) const { return answered_at_ > time; }
  // What this service shows of the path to its host, which holds for its neighbours too.
  void add_path_signs(Signs& signs, Proof proof, int64_t now) const;
  // Evidence that the address has lately passed to another MAC, or "".
  std::string change_of_owner(int64_t now) const;
  Suspect describe(const Service& service, Proof proof, int64_t now) const;

 private:
  enum Measure : uint8_t {
    kLoss,  // Each direction apart, so that a sound bulk cannot hide a lossy trickle.
    kServerLoss,
    kSmallLoss,
    kReportedLoss,
    kStuck,
    kLargeLoss,
    kTooBig,
    kDelay,
    kClientDelay,
    kOutages,
    kZeroWindows,
    kSynRetries,
    kRefusals,
    kUnreachables,
    kOpenSyns,
    kOpenRequests,
    kLateSyns,
    kLongTrips,
    kSlowReplies,
    kSlowRequests,
    kDnsSilences,
    kDnsUnseen,
    kDnsSlow,
    kDnsErrors,
    kNewOwners,
    kRivalOwners,
    kMeasureCount,
  };
  // The share of bad events among the latest.
  struct Gauge {
    float bad = 0;
    float total = 0;
    uint32_t peak = 0;
    uint32_t strikes = 0;  // Slices with bad events since the share was last within its limit.
    int64_t bad_at = 0;
  };
  struct Limit {
    float share = 0;
    float least = 0;
    float window = 0;  // How many events count as the latest.
    uint32_t strikes = 0;
  };

  static const Limit& limit_of(Measure measure);
  void feed(Measure measure, uint32_t bad, uint32_t total, uint32_t peak, int64_t now);
  bool holds(Measure measure, Proof proof, int64_t now) const;
  bool stirs(Measure measure, int64_t now) const { return holds(measure, Proof::kSingle, now); }
  // "12 of the last 80".
  std::string tally_of(Measure measure) const;
  void add_service_signs(Signs& signs, Proof proof, int64_t now) const;

  static constexpr int64_t kNever = INT64_MIN / 2;

  std::array<Gauge, kMeasureCount> gauges_{};
  nic::Address client_;
  nic::Address receiver_;
  std::array<nic::Mac, 2> owners_{};
  uint32_t shut_ms_ = 0;
  int64_t shut_at_ = kNever;
  int64_t seen_at_ = kNever;
  int64_t answered_at_ = kNever;
  int64_t large_at_ = kNever;
};

}  // namespace ganglion::agent
