#include "agent/troubleshoot/service_history.h"

#include <cmath>

#include "base/text.h"

namespace ganglion::agent {
namespace {

// Flow control shuts a window for moments. This is ten times the shortest persist timer.
constexpr uint32_t kStallMilliseconds = 2000;
// Long enough to bridge the gaps between a sender's first window probes.
constexpr int64_t kStallMemory = 5 * nic::kSecond;

std::string duration_of(uint32_t milliseconds) {
  return milliseconds < 1000 ? fmt::format("{} ms", milliseconds)
                             : fmt::format("{:.1f} s", milliseconds / 1000.0);
}

}  // namespace

const ServiceHistory::Limit& ServiceHistory::limit_of(Measure measure) {
  static constexpr std::array<Limit, kMeasureCount> kLimits{{
      // TCP finds a path's capacity by losing well under 1%, and at 2% it cannot fill a path.
      {0.02, 8, 400, 4},   // kLoss
      {0.02, 8, 400, 4},   // kServerLoss
      {0.005, 2, 400, 1},  // kSmallLoss
      {0.005, 1, 400, 1},  // kReportedLoss
      {0.005, 2, 400, 2},  // kStuck
      {0, 2, 100, 2},      // kLargeLoss
      {0, 1, 100, 1},      // kTooBig
      // A queue that stands slows most round trips. Jitter slows some.
      {0.6, 5, 20, 2},    // kDelay
      {0.6, 5, 20, 2},    // kClientDelay
      {0, 2, 100, 2},     // kOutages
      {0.02, 1, 400, 1},  // kZeroWindows
      // One accepted connection clears these four.
      {0, 4, 1e6, 3},     // kSynRetries
      {0, 3, 1e6, 2},     // kRefusals
      {0, 3, 1e6, 1},     // kUnreachables
      {0, 3, 1e6, 3},     // kOpenSyns
      {0.3, 3, 20, 3},    // kOpenRequests
      {0.03, 3, 100, 3},  // kLateSyns
      {0.75, 4, 12, 3},   // kLongTrips
      {0.6, 4, 12, 3},    // kSlowReplies
      // Browsers open some connections ahead of need.
      {0.9, 8, 20, 4},  // kSlowRequests
      // More than any loss that leaves a path usable would explain.
      {0.6, 4, 12, 2},   // kDnsSilences
      {0.6, 2, 12, 1},   // kDnsUnseen
      {0.75, 6, 12, 3},  // kDnsSlow
      {0.75, 6, 12, 3},  // kDnsErrors
      {0, 1, 100, 1},    // kNewOwners
      {0, 1, 100, 1},    // kRivalOwners
  }};
  return kLimits[measure];
}

void ServiceHistory::feed(Measure measure, uint32_t bad, uint32_t total, uint32_t peak,
                          int64_t now) {
  total = std::max(total, bad);
  if (total == 0) return;
  Gauge& gauge = gauges_[measure];
  const Limit& limit = limit_of(measure);
  if (now - gauge.bad_at > kTroubleMemory) gauge = {.total = gauge.total - gauge.bad};
  const float kept = std::max(limit.window - static_cast<float>(total), limit.window / 2);
  const float fade = gauge.total > kept ? kept / gauge.total : 1;
  gauge.bad = gauge.bad * fade + static_cast<float>(bad);
  gauge.total = gauge.total * fade + static_cast<float>(total);
  if (bad > 0) {
    gauge.bad_at = now;
    gauge.peak = std::max(gauge.peak, peak);
    ++gauge.strikes;
  }
  if (gauge.bad < limit.share * gauge.total) gauge.strikes = gauge.peak = 0;
}

void ServiceHistory::add(const SliceTally& tally, int64_t now) {
  const auto& n = tally.counts;
  const auto& peak = tally.peaks;
  const uint32_t sent = n[SliceTally::kSegments] + n[SliceTally::kResent];
  const uint32_t server_resent = n[SliceTally::kServerResent];
  const uint32_t server_sent = n[SliceTally::kServerSegments] + server_resent;
  feed(kLoss, n[SliceTally::kResent] - server_resent, sent - server_sent, 0, now);
  feed(kServerLoss, server_resent, server_sent, 0, now);
  feed(kSmallLoss, n[SliceTally::kResentSmall], sent, 0, now);
  feed(kReportedLoss, n[SliceTally::kResentOnRequest], sent, 0, now);
  feed(kStuck, n[SliceTally::kStuck], sent, peak[SliceTally::kRepeats], now);
  feed(kLargeLoss, n[SliceTally::kLargeLost], 0, peak[SliceTally::kLostBytes], now);
  if (n[SliceTally::kLargeCameThrough] > 0) gauges_[kLargeLoss] = {};
  feed(kTooBig, n[SliceTally::kTooBig], 0, peak[SliceTally::kToldMtu], now);
  feed(kDelay, n[SliceTally::kSlowerRoundTrips], n[SliceTally::kRoundTrips],
       peak[SliceTally::kRoundTripRise], now);
  feed(kClientDelay, n[SliceTally::kSlowerClientRoundTrips], n[SliceTally::kClientRoundTrips],
       peak[SliceTally::kRoundTripRise], now);
  feed(kOutages, n[SliceTally::kOutages], 0, peak[SliceTally::kOutageTime], now);
  feed(kZeroWindows, n[SliceTally::kZeroWindows], sent, 0, now);
  feed(kSynRetries, n[SliceTally::kSynRetries], 0, 0, now);
  feed(kRefusals, n[SliceTally::kRefusals], 0, 0, now);
  feed(kUnreachables, n[SliceTally::kUnreachables], 0, 0, now);
  feed(kOpenSyns, n[SliceTally::kSyns], 0, 0, now);
  if (n[SliceTally::kAccepted] > 0)
    std::fill(&gauges_[kSynRetries], &gauges_[kOpenRequests], Gauge());
  feed(kOpenRequests,
       n[SliceTally::kRequests] - std::min(n[SliceTally::kReplies], n[SliceTally::kRequests]),
       std::max(n[SliceTally::kRequests], n[SliceTally::kReplies]), 0, now);
  feed(kLateSyns, n[SliceTally::kSynRetries], n[SliceTally::kAccepted], 0, now);
  feed(kLongTrips, n[SliceTally::kLongHandshakes], n[SliceTally::kHandshakes],
       peak[SliceTally::kHandshakeTime], now);
  feed(kSlowReplies, n[SliceTally::kSlowReplies], n[SliceTally::kReplies],
       peak[SliceTally::kReplyTime], now);
  feed(kSlowRequests, n[SliceTally::kSlowRequests], n[SliceTally::kRequests],
       peak[SliceTally::kRequestTime], now);
  const uint32_t answers = n[SliceTally::kDnsAnswers];
  feed(kDnsSilences, n[SliceTally::kDnsSilences], answers + n[SliceTally::kDnsSilences], 0, now);
  feed(kDnsUnseen, n[SliceTally::kDnsUnseen], answers + n[SliceTally::kDnsUnseen], 0, now);
  feed(kDnsSlow, n[SliceTally::kDnsSlowAnswers], answers, peak[SliceTally::kDnsTime], now);
  feed(kDnsErrors, n[SliceTally::kDnsErrors], answers, 0, now);
  feed(kNewOwners, n[SliceTally::kNewOwners], 0, 0, now);
  feed(kRivalOwners, n[SliceTally::kRivalOwners], 0, 0, now);

  if (tally.shows_trouble() || !is_suspect(now) || client_ == nic::Address())
    client_ = tally.client;
  if (n[SliceTally::kRivalOwners] + n[SliceTally::kNewOwners] > 0) owners_ = tally.owners;
  if (peak[SliceTally::kShutTime] >= kStallMilliseconds) {
    shut_ms_ = peak[SliceTally::kShutTime];
    shut_at_ = now;
  }
  if (n[SliceTally::kZeroWindows] > 0) receiver_ = tally.receiver;
  if (n[SliceTally::kAccepted] + n[SliceTally::kReplies] + n[SliceTally::kLargeDelivered] +
          answers >
      0) {
    answered_at_ = now;
  }
  if (n[SliceTally::kLargeDelivered] > 0) large_at_ = now;
  seen_at_ = now;
}

bool ServiceHistory::holds(Measure measure, Proof proof, int64_t now) const {
  const Gauge& gauge = gauges_[measure];
  const Limit& limit = limit_of(measure);
  return gauge.strikes > 0 && now - gauge.bad_at <= kTroubleMemory &&
         (proof == Proof::kSingle ||
          (gauge.strikes >= limit.strikes && gauge.bad + 0.5F >= limit.least));
}

bool ServiceHistory::is_suspect(int64_t now) const {
  for (const Measure measure : {kLargeLoss, kOutages, kNewOwners, kRivalOwners}) {
    if (stirs(measure, now)) return true;
  }
  for (const Measure measure :
       {kLoss, kServerLoss, kStuck, kDelay, kClientDelay, kSynRetries, kRefusals, kUnreachables,
        kOpenSyns, kOpenRequests, kLateSyns, kLongTrips, kSlowReplies, kSlowRequests, kDnsSilences,
        kDnsUnseen, kDnsSlow, kDnsErrors}) {
    if (holds(measure, Proof::kRepeated, now)) return true;
  }
  return now - shut_at_ <= kStallMemory;
}

std::string ServiceHistory::tally_of(Measure measure) const {
  const Gauge& gauge = gauges_[measure];
  return fmt::format("{} of the last {}", with_commas(std::max(std::lround(gauge.bad), 1L)),
                     with_commas(std::lround(gauge.total)));
}

void ServiceHistory::add_path_signs(Signs& signs, Proof proof, int64_t now) const {
  const auto shows = [&](Measure measure) { return holds(measure, proof, now); };
  const auto peak = [&](Measure measure) { return gauges_[measure].peak; };
  const auto count = [&](Measure measure) { return std::lround(gauges_[measure].bad); };
  for (const Measure side : {kLoss, kServerLoss}) {
    if (!shows(side)) continue;
    signs.add(Symptom::kResends, fmt::format("{} TCP segments from the {} were sent again ({})",
                                             tally_of(side), side == kLoss ? "client" : "server",
                                             percent(gauges_[side].bad / gauges_[side].total)));
    if (shows(kReportedLoss)) signs.add(Symptom::kDuplicateAcks, "the receiver reported the gaps");
    if (shows(kSmallLoss)) signs.add(Symptom::kSmallLost, "short segments were lost too");
  }
  if (shows(kStuck)) {
    signs.add(Symptom::kStuck,
              fmt::format("one segment was sent {} times and not acknowledged", peak(kStuck) + 1));
  }
  if (shows(kLargeLoss)) {
    signs.add(
        Symptom::kOnlyLargeLost,
        fmt::format("short packets get through, but {} never do",
                    peak(kLargeLoss) == 0 ? "full-sized ones"
                                          : fmt::format("those of {} bytes", peak(kLargeLoss))));
  }
  if (shows(kTooBig)) {
    signs.add(Symptom::kTooBig, fmt::format("ICMP reports a path MTU of {}", peak(kTooBig)));
  }
  for (const Measure side : {kDelay, kClientDelay}) {
    if (!holds(side, Proof::kRepeated, now)) continue;
    signs.add(
        Symptom::kDelayRises,
        fmt::format("{} round trips to the {} took longer than the best, by up to {}",
                    tally_of(side), side == kDelay ? "server" : "client", duration_of(peak(side))));
  }
  if (holds(kOutages, Proof::kRepeated, now)) {
    signs.add(Symptom::kOutages,
              fmt::format("every connection stopped together {} times, for up to {}",
                          count(kOutages), duration_of(peak(kOutages))));
  }
  if (shows(kLongTrips)) {
    signs.add(Symptom::kLongRoundTrip,
              fmt::format("{} handshakes took over 400 ms, up to {}", tally_of(kLongTrips),
                          duration_of(peak(kLongTrips))));
  }
  if (shows(kRivalOwners)) {
    signs.add(Symptom::kTwoOwners,
              fmt::format("both {} and {} claim the address", nic::to_string(owners_[0]),
                          nic::to_string(owners_[1])));
  }
}

void ServiceHistory::add_service_signs(Signs& signs, Proof proof, int64_t now) const {
  const auto shows = [&](Measure measure) { return holds(measure, proof, now); };
  const auto longest = [&](Measure measure) { return duration_of(gauges_[measure].peak); };
  const auto count = [&](Measure measure) { return std::lround(gauges_[measure].bad); };
  const bool stalls = now - shut_at_ <= kStallMemory;
  if (stalls || (proof == Proof::kSingle && stirs(kZeroWindows, now))) {
    signs.add(Symptom::kZeroWindow,
              fmt::format("{} has no room left in its TCP window", receiver_.to_string()));
  }
  if (stalls) {
    signs.add(Symptom::kWindowStaysShut, "the window stayed shut for " + duration_of(shut_ms_));
  }
  if (shows(kDnsSilences)) {
    signs.add(Symptom::kDnsUnanswered, tally_of(kDnsSilences) + " queries had no answer in 2 s");
  }
  if (shows(kDnsSlow)) {
    signs.add(Symptom::kDnsSlow, fmt::format("{} answers took over 250 ms, up to {}",
                                             tally_of(kDnsSlow), longest(kDnsSlow)));
  }
  if (shows(kDnsErrors)) {
    signs.add(Symptom::kDnsErrors, tally_of(kDnsErrors) + " answers were SERVFAIL or REFUSED");
  }
  if (shows(kSynRetries)) {
    signs.add(Symptom::kSynUnanswered,
              fmt::format("clients repeated {} SYNs, and none was accepted", count(kSynRetries)));
  }
  if (shows(kRefusals)) {
    signs.add(Symptom::kRefused,
              fmt::format("{} connections were refused, and none was accepted", count(kRefusals)));
  }
  if (shows(kUnreachables)) {
    signs.add(Symptom::kSynUnanswered, "no connection was accepted");
    signs.add(Symptom::kUnreachable,
              fmt::format("ICMP reported the host unreachable {} times", count(kUnreachables)));
  }
  if (shows(kSlowReplies)) {
    signs.add(Symptom::kSlowReplies,
              fmt::format("in {} connections the server had a request for over 500 ms, up to {}, "
                          "before it replied",
                          tally_of(kSlowReplies), longest(kSlowReplies)));
  }
  if (shows(kSlowRequests)) {
    signs.add(
        Symptom::kSlowRequests,
        fmt::format("in {} connections the client waited over 1 s, up to {}, before its request",
                    tally_of(kSlowRequests), longest(kSlowRequests)));
  }
}

std::string ServiceHistory::change_of_owner(int64_t now) const {
  if (!stirs(kNewOwners, now)) return {};
  return fmt::format("the address passed from {} to {}, and the service fails there",
                     nic::to_string(owners_[0]), nic::to_string(owners_[1]));
}

Suspect ServiceHistory::describe(const Service& service, Proof proof, int64_t now) const {
  Suspect suspect{service, client_, receiver_};
  add_path_signs(suspect.signs, proof, now);
  add_service_signs(suspect.signs, proof, now);
  suspect.lost_bytes = stirs(kLargeLoss, now) ? gauges_[kLargeLoss].peak : 0;
  suspect.is_dns = gauges_[kDnsSilences].total + gauges_[kDnsUnseen].total > 0;
  suspect.goes_unanswered =
      holds(kOpenSyns, Proof::kRepeated, now) || holds(kDnsUnseen, Proof::kRepeated, now);
  suspect.delivers_large = now - large_at_ < nic::kSecond && !stirs(kLargeLoss, now);
  suspect.may_be_flapping = stirs(kOutages, now) && !holds(kOutages, Proof::kRepeated, now);
  const float trips = gauges_[kDelay].total + gauges_[kClientDelay].total;
  if (trips >= limit_of(kDelay).least &&
      gauges_[kDelay].bad + gauges_[kClientDelay].bad < 0.1F * trips) {
    suspect.signs.add(Symptom::kDelaySteady, "round trips take no longer than usual");
  }
  return suspect;
}

}  // namespace ganglion::agent
