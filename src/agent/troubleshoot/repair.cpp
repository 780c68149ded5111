#include "agent/troubleshoot/repair.h"

#include "base/text.h"

namespace ganglion::agent {
namespace {

constexpr size_t kMostReroutes = 8;

// One remedy for the best detour of each destination, and one for the second best.
void add_reroutes(const std::vector<std::pair<nic::Prefix, Ways>>& destinations,
                  const ProbeReport* probes, std::vector<Remedy>& remedies) {
  for (size_t rank = 0; rank < 2; ++rank) {
    Remedy remedy{.predicted_relief = 1, .prediction = "the other route has not been probed"};
    for (const auto& [destination, ways] : destinations) {
      if (ways.detours.size() <= rank || remedy.steps.size() == kMostReroutes) continue;
      const nic::Route& detour = ways.detours[rank];
      remedy.name = "reroute via " + detour.interface;
      remedy.steps.push_back(
          {{.action = rules::Action::kReroute,
            .match = {.destination = destination, .headers = rules::Headers::kOuter},
            .direction = rules::Direction::kOut,
            .next_hop = detour.gateway,
            .next_interface = detour.interface},
           ways.current->interface});
    }
    if (remedy.steps.empty()) continue;
    if (probes != nullptr && probes->detour_pings.sent > 0 && probes->pings.answered > 0 &&
        probes->order.detour == remedy.steps.front().rule.next_interface) {
      const double before = probes->pings.loss();
      const double after = probes->detour_pings.loss();
      if (after > before / 2) continue;
      remedy.predicted_relief = before > 0 ? 1 - after / before : 1;
      remedy.collateral = after;
      remedy.prediction = fmt::format("pings lose {} through {}, and {} now", percent(after),
                                      probes->order.detour, percent(before));
    }
    remedies.push_back(std::move(remedy));
  }
}

}  // namespace

std::vector<Remedy> detours_for(const FaultFinding& finding, const RouteBook& routes,
                                const ProbeReport* probes) {
  std::vector<Remedy> remedies;
  const std::string& interface = finding.suspect.interface;
  const bool is_link = finding.fault == Fault::kFlappingLink || finding.fault == Fault::kLinkDown;
  if (!is_link && finding.fault != Fault::kPathLoss) return remedies;
  std::vector<std::pair<nic::Prefix, Ways>> destinations;
  if (is_link && !interface.empty()) {
    for (const Ways& ways : RouteBook::through(interface)) {
      destinations.emplace_back(ways.current->destination, ways);
    }
    add_reroutes(destinations, probes, remedies);
    destinations.clear();
  }
  // Either end may be the far one. These also serve where a guardrail refuses a whole prefix.
  std::vector<nic::Address> hosts = finding.hosts;
  if (!finding.suspect.is_link()) hosts.push_back(finding.suspect.client);
  for (const nic::Address host : hosts) {
    Ways ways = routes.to(host);
    const bool avoids_link =
        !is_link || interface.empty() || (ways.current && ways.current->interface == interface);
    if (!ways.detours.empty() && avoids_link) {
      destinations.emplace_back(nic::Prefix(host), std::move(ways));
    }
  }
  add_reroutes(destinations, probes, remedies);
  return remedies;
}

void FailureRate::add(const SliceTally& tally) {
  const auto& n = tally.counts;
  const uint64_t failures = uint64_t{n[SliceTally::kResent]} + n[SliceTally::kSynRetries] +
                            n[SliceTally::kUnreachables] + n[SliceTally::kDnsSilences];
  failed += failures;
  tried +=
      failures + n[SliceTally::kSegments] + n[SliceTally::kAccepted] + n[SliceTally::kDnsAnswers];
}

Assessment judge_detour(const FailureRate& before, const FailureRate& after, Seconds watched) {
  constexpr double kSoundShare = 0.01;
  constexpr double kUsableShare = 0.2;
  // At the least loss that is named, 2%, this many attempts all succeed one time in fifty.
  constexpr uint64_t kEnough = 200;
  constexpr uint64_t kEnoughInTime = 8;
  if (watched < Seconds(2) || after.tried < (watched < Seconds(6) ? kEnough : kEnoughInTime)) {
    return {};
  }
  Assessment result{
      Assessment::kHelps,
      {},
      fmt::format("{} of {} attempts failed, against {} before", percent(after.share()),
                  with_commas(after.tried), percent(before.share()))};
  if (before.failed > 0) result.relief = std::max(1 - after.share() / before.share(), 0.0);
  // A link's carrier can give it away before any traffic is seen to fail.
  const double allowed =
      before.failed == 0 ? kUsableShare : std::max(kSoundShare, before.share() / 2);
  if (after.share() > allowed) {
    result.verdict =
        after.share() > 2 * before.share() ? Assessment::kHarms : Assessment::kDoesNotHelp;
  }
  return result;
}

}  // namespace ganglion::agent
