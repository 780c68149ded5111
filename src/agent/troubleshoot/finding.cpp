#include "agent/troubleshoot/finding.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"

namespace ganglion::agent {
namespace {

bool may_lie_in_a_link(Fault fault) {
  return fault == Fault::kFlappingLink || fault == Fault::kLinkDown ||
         fault == Fault::kFullBottleneck;
}

bool lies_on_the_path(Fault fault) {
  return may_lie_in_a_link(fault) || fault == Fault::kPathLoss || fault == Fault::kHighLatency ||
         fault == Fault::kMtuBlackHole;
}

// Trouble on the way to this many servers lies nearer to the client that they share.
void blame_shared_clients(std::vector<FaultFinding>& findings) {
  constexpr size_t kManyServers = 3;
  std::map<std::pair<Fault, nic::Address>, std::set<nic::Address>> servers;
  for (const FaultFinding& finding : findings) {
    servers[{finding.fault, finding.suspect.client}].insert(finding.suspect.service.host);
  }
  for (FaultFinding& finding : findings) {
    finding.is_near_client =
        lies_on_the_path(finding.fault) &&
        servers[{finding.fault, finding.suspect.client}].size() >= kManyServers;
  }
}

std::string mtu_advice(const Suspect& suspect) {
  const std::string start =
      "Let ICMP \"fragmentation needed\" and \"packet too big\" through every firewall on the path";
  if (suspect.path_mtu == 0) {
    return start + ", or clamp the TCP MSS at the narrow link. `tracepath` finds its MTU.";
  }
  return fmt::format("{}, or clamp the TCP MSS to {}.", start,
                     suspect.path_mtu - (suspect.service.host.is_v4() ? 40 : 60));
}

}  // namespace

std::string FaultFinding::target() const {
  if (suspect.is_link() || (may_lie_in_a_link(fault) && !suspect.interface.empty())) {
    return suspect.interface;
  }
  if (fault == Fault::kStalledReceiver && suspect.receiver != nic::Address()) {
    return suspect.receiver.to_string();
  }
  return (is_near_client || fault == Fault::kSlowClient ? suspect.client : suspect.service.host)
      .to_string();
}

uint16_t FaultFinding::port() const {
  const bool is_the_service =
      fault == Fault::kDnsFailure || fault == Fault::kDeadService || fault == Fault::kSlowServer ||
      (fault == Fault::kStalledReceiver && suspect.receiver == suspect.service.host);
  return is_the_service ? suspect.service.port : 0;
}

std::string FaultFinding::key() const {
  return fmt::format("{} {}{}", words(fault).name, target(),
                     port() == 0 ? "" : fmt::format(" port {}", port()));
}

std::vector<FaultFinding::Cause> FaultFinding::causes() const {
  constexpr size_t kMostCauses = 4;
  std::vector<Cause> ranked;
  for (size_t index = 0; index < belief.size(); ++index) {
    Cause cause{static_cast<Fault>(index), belief[index]};
    for (const Signs::Sign& sign : suspect.signs.list) {
      const double weight = weight_of(sign.symptom, cause.fault);
      if (weight == 0) continue;
      (weight > 0 ? cause.supported_by : cause.opposed_by).emplace_back(name(sign.symptom));
    }
    if (cause.fault == fault || !cause.supported_by.empty()) ranked.push_back(std::move(cause));
  }
  std::stable_sort(ranked.begin(), ranked.end(), [&](const Cause& a, const Cause& b) {
    return std::pair(a.fault == fault, a.share) > std::pair(b.fault == fault, b.share);
  });
  ranked.resize(std::min(ranked.size(), kMostCauses));
  return ranked;
}

std::vector<std::string> FaultFinding::evidence() const {
  std::vector<Signs::Sign> signs = suspect.signs.list;
  std::stable_sort(signs.begin(), signs.end(), [&](const Signs::Sign& a, const Signs::Sign& b) {
    return weight_of(a.symptom, fault) > weight_of(b.symptom, fault);
  });
  std::vector<std::string> lines;
  lines.reserve(signs.size() + 1);
  for (Signs::Sign& sign : signs) lines.push_back(std::move(sign.evidence));
  if (suspect.service.port != 0) {
    lines.push_back(fmt::format(
        "seen between {} and {}{}", suspect.client.to_string(), suspect.service.to_string(),
        hosts.size() > 1 ? fmt::format(", and with at least {} more hosts", hosts.size() - 1)
                         : ""));
  }
  return lines;
}

std::string FaultFinding::title() const {
  return fmt::format("{} at {}{}", words(fault).title, target(),
                     port() == 0 ? "" : fmt::format(" port {}", port()));
}

std::string FaultFinding::ranking() const {
  std::vector<std::string> parts;
  for (const Cause& cause : causes()) {
    parts.push_back(fmt::format("{} {}", words(cause.fault).name, percent(cause.share)));
  }
  return joined(parts, ", ");
}

std::string FaultFinding::explanation() const {
  const std::vector<std::string> lines = evidence();
  std::string text = fmt::format("{}: {}.", title(), lines.empty() ? "no evidence" : lines.front());
  if (const std::vector<Cause> ranked = causes(); ranked.size() > 1) {
    const Cause& next = ranked[1];
    text += fmt::format(" It fits better than {}, which has in its favour: {}",
                        words(next.fault).name, joined(next.supported_by, ", "));
    if (!next.opposed_by.empty()) text += "; against it: " + joined(next.opposed_by, ", ");
    text += ".";
  }
  return text;
}

std::string FaultFinding::advice() const {
  const std::string at = target();
  const Symptoms& seen = suspect.signs.symptoms;
  switch (fault) {
    case Fault::kPathLoss:
      return fmt::format(
          "Find the hop that drops with `mtr {}`, and check its error counters, "
          "cabling, duplex and policers; or route around it.",
          suspect.service.host.to_string());
    case Fault::kFullBottleneck:
      return fmt::format(
          "More is sent than {} can carry. Limit the heaviest senders, give what "
          "matters a class of its own, or add capacity.",
          suspect.interface.empty() ? "the path to " + at : at);
    case Fault::kMtuBlackHole:
      return mtu_advice(suspect);
    case Fault::kStalledReceiver:
      return fmt::format(
          "The network delivers, but the program on {} does not read. Look for a "
          "hung process or a lack of memory or disk there; `ss -tnp` shows whose "
          "Recv-Q is full.",
          at);
    case Fault::kDnsFailure:
      return fmt::format(
          "Check the DNS server on {} and its upstream servers, or point its "
          "clients at another resolver.",
          at);
    case Fault::kDeadService:
      if (seen.has(Symptom::kRefused)) {
        return fmt::format(
            "Nothing listens on {}, or a firewall rejects it. Start the service, "
            "or correct its clients.",
            suspect.service.to_string());
      }
      if (seen.has_any({Symptom::kHostAnswers, Symptom::kPingsClean})) {
        return fmt::format(
            "The host is up, so a firewall drops port {} or the service has "
            "stopped accepting. Check both.",
            suspect.service.port);
      }
      return fmt::format(
          "Check that {} is up and routed, that no firewall drops port {}, and "
          "that its clients do not hold a stale address for it.",
          at, suspect.service.port);
    case Fault::kFlappingLink:
    case Fault::kLinkDown:
      return fmt::format(
          "Check the cable, transceiver and far port of {}, and keep traffic off "
          "it until it is steady.",
          suspect.interface.empty() ? "the links on the way to " + at : at);
    case Fault::kAddressConflict:
      return fmt::format(
          "Find both MAC addresses in the switch's table, and take {} from the one "
          "that should not have it. If neither is yours, suspect spoofing.",
          at);
    case Fault::kHighLatency:
      return fmt::format(
          "The time goes on the path, not in the hosts. `mtr {}` shows which hop "
          "adds it.",
          suspect.service.host.to_string());
    case Fault::kSlowServer:
      return fmt::format(
          "The network delivers requests promptly, so look at the load of {} and "
          "at what it waits for.",
          suspect.service.to_string());
    case Fault::kSlowClient:
      return fmt::format("The network and the server are prompt, so look at the program on {}.",
                         at);
    case Fault::kNone:
      break;
  }
  return {};
}

std::vector<FaultFinding> find_faults(std::span<const Suspect> suspects) {
  std::vector<FaultFinding> all;
  for (const Suspect& suspect : suspects) {
    std::vector<double> belief = rank_by_rule(suspect.signs.symptoms);
    const Fault fault = likeliest_fault(belief);
    if (fault != Fault::kNone) all.push_back({suspect, fault, std::move(belief)});
  }
  blame_shared_clients(all);
  std::stable_sort(all.begin(), all.end(), [](const FaultFinding& a, const FaultFinding& b) {
    return a.suspect.signs.list.size() > b.suspect.signs.list.size();
  });
  std::vector<FaultFinding> findings;
  std::map<std::string, size_t> places;
  for (const FaultFinding& one : all) {
    const auto [place, is_new] = places.try_emplace(one.key(), findings.size());
    if (is_new) findings.push_back(one);
    std::vector<nic::Address>& hosts = findings[place->second].hosts;
    if (!one.suspect.is_link() && hosts.size() < FaultFinding::kMaxHosts &&
        std::find(hosts.begin(), hosts.end(), one.suspect.service.host) == hosts.end()) {
      hosts.push_back(one.suspect.service.host);
    }
  }
  return findings;
}

}  // namespace ganglion::agent
