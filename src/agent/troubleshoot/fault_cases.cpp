#include "agent/troubleshoot/fault_cases.h"

#include "base/random.h"

namespace ganglion::agent {
namespace {

// Tells what each cause does to a network. It knows nothing of the heuristic's weights.
class FaultStory {
  using enum Symptom;

 public:
  explicit FaultStory(uint64_t seed) : random_(seed), probes_(random_.chance(0.5)) {}

  Symptoms tell(Fault fault) {
    switch (fault) {
      case Fault::kPathLoss:
        lossy_path();
        break;
      case Fault::kFullBottleneck:
        full_queue();
        break;
      case Fault::kMtuBlackHole:
        black_hole();
        break;
      case Fault::kStalledReceiver:
        seen_.add(kZeroWindow);
        maybe(kWindowStaysShut, 0.8);
        maybe(kResends, seen_.has(kWindowStaysShut) ? 0.15 : 0);
        maybe(kSlowReplies, seen_.has(kWindowStaysShut) ? 0.2 : 0);
        sound_path();
        break;
      case Fault::kDnsFailure:
        seen_.add(random_.pick({kDnsUnanswered, kDnsUnanswered, kDnsSlow, kDnsSlow, kDnsErrors}));
        maybe(kDnsUnanswered, 0.1);
        failing_service(seen_.has(kDnsUnanswered));
        break;
      case Fault::kDeadService:
        seen_.add(random_.pick({kSynUnanswered, kRefused}));
        failing_service(seen_.has(kSynUnanswered));
        break;
      case Fault::kFlappingLink:
        flaps();
        break;
      case Fault::kAddressConflict:
        seen_.add(kTwoOwners);
        maybe(kRefused, 0.4);
        maybe(kDnsErrors, 0.1);
        maybe(kResends, 0.3);
        maybe(kStuck, seen_.has(kResends) ? 0.4 : 0);
        maybe(kOutages, 0.1);
        sound_path();
        probed(random_.pick({kServiceAnswers, kServiceFails}), 0.5);
        return seen_;
      case Fault::kLinkDown:
        seen_.add(kNoCarrier);
        cut_off();
        return seen_;
      case Fault::kHighLatency:
        seen_.add(kLongRoundTrip);
        maybe(kDnsSlow, 0.15);
        sound_path();
        break;
      case Fault::kSlowServer:
        seen_.add(kSlowReplies);
        sound_path();
        probed(kServiceAnswers, 0.7);
        break;
      case Fault::kSlowClient:
        seen_.add(kSlowRequests);
        sound_path();
        break;
      case Fault::kNone:
        false_alarm();
        break;
    }
    if (!seen_.has(kPingsDead)) probed(kOneOwner, 0.4);
    return seen_;
  }

 private:
  void maybe(Symptom symptom, double chance) {
    if (random_.chance(chance)) seen_.add(symptom);
  }
  void probed(Symptom symptom, double chance = 1) { maybe(symptom, probes_ ? chance : 0); }

  // Some hosts answer no ping, however well they are.
  void pings(Symptom small, Symptom large) {
    if (random_.chance(0.12)) return probed(kPingsDead);
    probed(small);
    probed(large, 0.95);
  }

  void sound_path() {
    maybe(kDelaySteady, 0.6);
    pings(kPingsClean, kLargePingsPass);
  }

  void lossy_path() {
    const bool heavy = random_.chance(0.4);
    maybe(kResends, probes_ && heavy ? 0.9 : 1);
    if (seen_.has(kResends)) {
      maybe(kDuplicateAcks, 0.7);
      maybe(kSmallLost, heavy ? 0.9 : 0.5);
      maybe(kStuck, heavy ? 0.5 : 0.05);
    }
    maybe(kDnsUnanswered, heavy ? 0.15 : 0);
    maybe(kDelaySteady, 0.7);
    pings(heavy || random_.chance(0.6) ? kPingsLost : kPingsClean, kLargePingsPass);
    if (!seen_.has(kPingsLost)) seen_.add(kResends);
    probed(kServiceAnswers, 0.4);
  }

  void full_queue() {
    const bool is_ours = random_.chance(0.6);
    if (is_ours) {
      maybe(kQueueDrops, 0.85);
      maybe(kQueueStands, seen_.has(kQueueDrops) ? 0.7 : 1);
      if (random_.chance(0.25)) return;  // Only UDP crosses it.
    }
    maybe(kResends, is_ours ? (seen_.has(kQueueDrops) ? 0.8 : 0) : 1);
    if (seen_.has(kResends)) {
      maybe(kDuplicateAcks, 0.8);
      maybe(kSmallLost, 0.4);
      maybe(kStuck, 0.15);
    }
    maybe(kDelayRises, is_ours ? 0.6 : 1);
    maybe(kLongRoundTrip, seen_.has(kDelayRises) ? 0.2 : 0);
    maybe(kDnsSlow, seen_.has(kLongRoundTrip) ? 0.3 : 0);
    pings(seen_.has(kResends) && random_.chance(0.6) ? kPingsLost : kPingsClean, kLargePingsPass);
    probed(kServiceAnswers, 0.4);
  }

  void black_hole() {
    pings(kPingsClean, kLargePingsLost);
    // Beyond the hole, the large segments are never seen.
    if (random_.chance(0.75)) {
      seen_.add(kStuck);
      maybe(kResends, 0.8);
    }
    maybe(kOnlyLargeLost, seen_.has(kLargePingsLost) ? 0.6 : 1);
    maybe(kTooBig, seen_.has(kStuck) ? 0.1 : 0);  // Sent, but filtered further on.
    maybe(kDelaySteady, 0.4);
    probed(kServiceAnswers, 0.4);
  }

  void failing_service(bool is_silent) {
    if (is_silent && random_.chance(0.4)) {  // The whole host is gone.
      maybe(kUnreachable, 0.4);
      probed(kPingsDead);
    } else {
      maybe(kHostAnswers, 0.5);
      sound_path();
    }
    probed(seen_.has(kDnsSlow) && random_.chance(0.4) ? kServiceAnswers : kServiceFails);
  }

  void cut_off() {
    maybe(kResends, 0.6);
    maybe(kStuck, seen_.has(kResends) ? 0.6 : 0);
    maybe(kSmallLost, seen_.has(kResends) ? 0.6 : 0);
    maybe(kSynUnanswered, 0.2);
    maybe(kDnsUnanswered, 0.15);
    maybe(kUnreachable, 0.3);
  }

  void flaps() {
    maybe(kCarrierFlaps, 0.6);
    if (seen_.has(kCarrierFlaps) && random_.chance(0.3)) return;  // An idle link.
    maybe(kOutages, seen_.has(kCarrierFlaps) ? 0.5 : 1);
    cut_off();
    maybe(kDelaySteady, 0.5);
    pings(kPingsLost, kLargePingsPass);
    probed(random_.pick({kServiceAnswers, kServiceFails}), 0.4);
  }

  void false_alarm() {
    if (probes_ && random_.chance(0.3)) {  // A restart that is over.
      seen_.add(random_.pick({kSynUnanswered, kRefused}));
      seen_.add(kServiceAnswers);
    } else if (random_.chance(0.3)) {  // Path MTU discovery at work.
      seen_.add(kTooBig);
      maybe(kResends, 0.6);
      return pings(kPingsClean, kLargePingsPass);
    } else if (random_.chance(0.3)) {  // A transfer that fills a queue, and loses nothing.
      seen_.add(kDelayRises);
      return pings(kPingsClean, kLargePingsPass);
    }
    sound_path();
  }

  Random random_;
  bool probes_;
  Symptoms seen_;
};

}  // namespace

FaultCase make_fault_case(uint64_t seed) {
  const auto truth = static_cast<Fault>(seed % kFaultCount);
  return {truth, FaultStory(seed).tell(truth)};
}

}  // namespace ganglion::agent
