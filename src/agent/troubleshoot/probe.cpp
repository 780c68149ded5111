#include "agent/troubleshoot/probe.h"

#include <thread>

#include "agent/troubleshoot/probe_sockets.h"

namespace ganglion::agent {
namespace {

constexpr uint16_t kPingsInTrain = 40;
constexpr uint16_t kLargePingEvery = 8;
constexpr uint32_t kShortPing = 64;
constexpr std::chrono::milliseconds kPingSpacing{50};

PingTrain train_of(const std::bitset<Pinger::kMaxPings>& answered, uint32_t first, uint32_t count) {
  // At a loss of one in three, a run of this many turns up in one train of thirty.
  constexpr uint32_t kGap = 6;
  PingTrain train{count};
  uint32_t run = 0;
  for (uint32_t number = first; number < first + count; ++number) {
    train.answered += answered[number] ? 1 : 0;
    run = answered[number] ? 0 : run + 1;
    train.gaps += run == kGap ? 1 : 0;
  }
  return train;
}

bool loses_only_large(const ProbeReport& report) {
  return report.large_pings.sent >= 3 && report.large_pings.answered == 0 &&
         report.pings.answered > 0 && report.pings.loss() <= 0.2;
}

// Each step tries several lengths at once, so that few round trips are waited for.
uint32_t search_mtu(Pinger& pinger, uint32_t too_long, const std::atomic<bool>& stop) {
  constexpr uint32_t kLengthsInStep = 6;
  constexpr int kSteps = 4;
  uint32_t fits = kShortPing;
  uint16_t number = 2 * kPingsInTrain;
  for (int step = 0; step < kSteps && too_long - fits > 1 && !stop; ++step) {
    const uint32_t stride = (too_long - fits + kLengthsInStep) / (kLengthsInStep + 1);
    uint32_t tried = 0;
    for (; tried < kLengthsInStep && fits + (tried + 1) * stride < too_long; ++tried) {
      pinger.send(number + tried, fits + (tried + 1) * stride);
    }
    std::this_thread::sleep_for(3 * kPingSpacing);
    while (tried > 0 && !pinger.answered()[number + tried - 1]) --tried;
    fits += tried * stride;
    too_long = std::min(too_long, fits + stride);
    number += kLengthsInStep;
  }
  return fits > kShortPing ? fits : 0;
}

void add_ping_signs(const ProbeReport& report, Suspect& suspect) {
  Signs& signs = suspect.signs;
  const PingTrain& pings = report.pings;
  const std::string host = report.order.host->to_string();
  const std::string counted =
      fmt::format("{} answered {} of {} pings", host, pings.answered, pings.sent);
  if (pings.answered == 0) return signs.add(Symptom::kPingsDead, counted);
  signs.add(pings.sent - pings.answered >= 2 ? Symptom::kPingsLost : Symptom::kPingsClean, counted);
  if (pings.gaps >= 2) {
    signs.add(Symptom::kOutages, fmt::format("pings were lost in {} unbroken runs", pings.gaps));
  }
  suspect.may_be_flapping |= pings.gaps == 1;

  if (report.route_mtu > 0 && report.route_mtu < suspect.lost_bytes) {
    suspect.path_mtu = report.route_mtu;
    signs.add(Symptom::kLargePingsLost,
              fmt::format("the route to {} carries only {} bytes, and the sender has not learnt it",
                          host, report.route_mtu));
  } else if (report.route_mtu < report.large_bytes) {
    signs.add(Symptom::kTooBig, fmt::format("ICMP reports a path MTU of {}", report.route_mtu));
  } else if (report.large_pings.answered > 0) {
    if (report.large_bytes < std::max<uint32_t>(suspect.lost_bytes, 1500)) return;
    signs.add(Symptom::kLargePingsPass,
              fmt::format("pings of {} bytes get through", report.large_bytes));
  } else if (loses_only_large(report) && !suspect.delivers_large) {  // Else a firewall's policy.
    suspect.path_mtu = report.path_mtu;
    signs.add(
        Symptom::kLargePingsLost,
        fmt::format("no ping of {} bytes was answered, and no ICMP error came back{}",
                    report.large_bytes,
                    report.path_mtu == 0 ? "" : fmt::format("; {} bytes fit", report.path_mtu)));
  }
}

}  // namespace

ProbeReport run_probes(const ProbeOrder& order, ProbePorts& ports, const std::atomic<bool>& stop) {
  ProbeReport report{order};
  const auto kept = [&]<typename T>(Result<T> opened) -> std::optional<T> {
    if (opened.ok()) return *std::move(opened);
    report.problem = opened.status().message();
    return {};
  };
  std::optional<Pinger> pinger;
  std::optional<Pinger> detour;
  std::optional<OwnerCall> owners;
  std::optional<ServiceCall> call;
  if (order.host) {
    pinger = kept(Pinger::open(*order.host, order.interface));
    if (!order.detour.empty()) detour = kept(Pinger::open(*order.host, order.detour));
    if (order.asks_owners) owners = kept(OwnerCall::open(*order.host, order.interface));
  }
  if (order.service) call = kept(ServiceCall::open(*order.service, order.is_dns, ports));
  if (pinger) report.large_bytes = std::min(order.large_bytes, pinger->route_mtu());

  uint16_t large_sent = 0;
  for (uint16_t number = 0; number < kPingsInTrain && !stop; ++number) {
    if (pinger) pinger->send(number, kShortPing);
    if (detour) detour->send(number, kShortPing);
    if (pinger && number % kLargePingEvery == 0 &&
        pinger->send(kPingsInTrain + large_sent, report.large_bytes)) {
      ++large_sent;
    }
    if (owners && number % (kPingsInTrain / 2) == 0) owners->send();
    if (owners) report.owners = owners->owners();
    std::this_thread::sleep_for(kPingSpacing);
  }
  // For answers that are still on their way.
  for (int wait = 0; wait < 12 && pinger && !pinger->answered()[kPingsInTrain - 1] && !stop;
       ++wait) {
    std::this_thread::sleep_for(kPingSpacing);
  }
  if (call) report.reply = call->reply();
  if (detour) report.detour_pings = train_of(detour->answered(), 0, kPingsInTrain);
  if (!pinger) return report;
  report.pings = train_of(pinger->answered(), 0, kPingsInTrain);
  report.large_pings = train_of(pinger->answered(), kPingsInTrain, large_sent);
  report.route_mtu = pinger->route_mtu();
  if (loses_only_large(report)) report.path_mtu = search_mtu(*pinger, report.large_bytes, stop);
  return report;
}

void ProbeReport::add_signs_to(Suspect& suspect) const {
  Signs& signs = suspect.signs;
  if (pings.sent > 0) add_ping_signs(*this, suspect);
  if (order.host == suspect.service.host && owners.size() > 1) {
    signs.add(Symptom::kTwoOwners,
              fmt::format("both {} and {} answered a probe for the address",
                          nic::to_string(owners[0]), nic::to_string(owners[1])));
  } else if (order.host == suspect.service.host && owners.size() == 1) {
    signs.add(Symptom::kOneOwner,
              fmt::format("only {} answered a probe for the address", nic::to_string(owners[0])));
  }
  if (order.service != suspect.service || reply == Reply::kNotAsked) return;
  const std::string_view probe = order.is_dns ? "query" : "connection";
  if (reply == Reply::kAnswers) {
    return signs.add(Symptom::kServiceAnswers, fmt::format("a test {} was answered", probe));
  }
  const std::string failed = fmt::format(
      "a test {} {}", probe, reply == Reply::kRefuses ? "was refused" : "had no answer");
  signs.add(Symptom::kServiceFails, failed);
  if (suspect.goes_unanswered && !signs.symptoms.has(Symptom::kRefused)) {
    signs.add(order.is_dns ? Symptom::kDnsUnanswered : Symptom::kSynUnanswered,
              "no answer to its clients has been seen lately");
  }
}

}  // namespace ganglion::agent
