#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace ganglion::agent {

enum class Fault : uint8_t {
  kPathLoss,
  kFullBottleneck,
  kMtuBlackHole,
  kStalledReceiver,
  kDnsFailure,  // A slow or dead DNS server.
  kDeadService,
  kFlappingLink,
  kAddressConflict,
  kLinkDown,
  kHighLatency,
  kSlowServer,
  kSlowClient,
  kNone,
};
constexpr size_t kFaultCount = 13;

struct FaultWords {
  std::string_view name;     // For JSON.
  std::string_view title;    // For people.
  std::string_view subject;  // How a note is asked about it.
};

const FaultWords& words(Fault fault);

// What is seen of one host or link, in coarse steps. A symptom that is absent may only be unseen.
enum class Symptom : uint8_t {
  // From packets.
  kResends,        // More TCP segments are sent again than a sound path needs.
  kDuplicateAcks,  // The receiver reported the gaps.
  kStuck,          // One segment is sent again and again.
  kOnlyLargeLost,
  kSmallLost,
  kTooBig,  // ICMP says so, which means that path MTU discovery can work.
  kDelayRises,
  kDelaySteady,
  kZeroWindow,
  kWindowStaysShut,
  kDnsUnanswered,
  kDnsSlow,
  kDnsErrors,
  kSynUnanswered,
  kRefused,
  kUnreachable,
  kHostAnswers,  // While one of its services does not.
  kOutages,      // Everything stops and comes back, more than once.
  kTwoOwners,    // Of one address.
  kLongRoundTrip,
  kSlowReplies,
  kSlowRequests,
  // From this machine's links and queues.
  kQueueDrops,
  kQueueStands,
  kCarrierFlaps,
  kNoCarrier,
  // From probes.
  kPingsClean,
  kPingsLost,
  kPingsDead,
  kLargePingsLost,
  kLargePingsPass,
  kServiceAnswers,
  kServiceFails,
  kOneOwner,
};
constexpr size_t kSymptomCount = 34;

// One or two plain words, such as "zero window".
std::string_view name(Symptom symptom);

class Symptoms {
 public:
  constexpr Symptoms() = default;
  constexpr Symptoms(std::initializer_list<Symptom> symptoms) {
    for (const Symptom symptom : symptoms) add(symptom);
  }

  constexpr void add(Symptom symptom) { bits_ |= bit(symptom); }
  constexpr void remove(Symptom symptom) { bits_ &= ~bit(symptom); }
  constexpr bool has(Symptom symptom) const { return (bits_ & bit(symptom)) != 0; }
  constexpr bool has_any(Symptoms others) const { return (bits_ & others.bits_) != 0; }
  constexpr bool empty() const { return bits_ == 0; }
  constexpr uint64_t bits() const { return bits_; }
  // In the order of the enumeration.
  std::vector<std::string> names() const;

  bool operator==(const Symptoms&) const = default;

 private:
  static constexpr uint64_t bit(Symptom symptom) {
    return uint64_t{1} << static_cast<unsigned>(symptom);
  }

  uint64_t bits_ = 0;
};

// The heuristic: a share for each Fault, adding up to 1. The shares rank the causes, and are not
// calibrated.
std::vector<double> rank_by_rule(Symptoms symptoms);

// How far the symptom speaks for the fault, or against it if negative.
double weight_of(Symptom symptom, Fault fault);

Fault likeliest_fault(const std::vector<double>& belief);

}  // namespace ganglion::agent
