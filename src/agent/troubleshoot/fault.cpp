#include "agent/troubleshoot/fault.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace ganglion::agent {
namespace {

constexpr std::array<FaultWords, kFaultCount> kFaultWords{{
    {"path_loss", "Path loss", "packet loss"},
    {"full_bottleneck", "Full bottleneck", "congestion"},
    {"mtu_black_hole", "MTU black hole", "MTU black hole"},
    {"stalled_receiver", "Stalled receiver", "stalled receiver"},
    {"dns_failure", "Slow or dead DNS server", "DNS failure"},
    {"dead_service", "Dead service", "dead service"},
    {"flapping_link", "Flapping link", "link flapping"},
    {"address_conflict", "Address conflict", "address conflict"},
    {"link_down", "Link down", "link down"},
    {"high_latency", "High path latency", "high latency"},
    {"slow_server", "Slow server", "slow server"},
    {"slow_client", "Slow client", "slow client"},
    {"none", "No fault", ""},
}};

struct Bearing {
  Fault fault = Fault::kNone;
  double weight = 0;
};

struct SymptomRow {
  std::string_view name;
  std::array<Bearing, 5> bearings;
};

// A cause is named once its symptoms outweigh this. A symptom that many causes share weighs 4 or
// less, and one that only a single cause can produce weighs enough to explain the others away.
constexpr double kWeightOfNoFault = 3;

constexpr std::array<SymptomRow, kSymptomCount> symptom_rows() {
  using enum Fault;
  return {{
      {"resends", {{{kPathLoss, 4}, {kFullBottleneck, 2}, {kMtuBlackHole, 1}, {kFlappingLink, 2}}}},
      {"duplicate acks", {{{kPathLoss, 0.5}, {kFullBottleneck, 0.5}}}},
      {"stuck",
       {{{kPathLoss, 1},
         {kFullBottleneck, 0.7},
         {kMtuBlackHole, 2},
         {kFlappingLink, 1},
         {kLinkDown, 1}}}},
      {"large lost", {{{kMtuBlackHole, 5}, {kPathLoss, -1}}}},
      {"small lost", {{{kPathLoss, 1}, {kFullBottleneck, 0.8}, {kMtuBlackHole, -2}}}},
      {"too big", {{{kMtuBlackHole, -1}, {kPathLoss, -1.5}}}},
      {"delay rises", {{{kFullBottleneck, 2.5}, {kPathLoss, -2.5}, {kHighLatency, -0.5}}}},
      {"delay steady", {{{kPathLoss, 0.5}, {kFullBottleneck, -1}}}},
      {"zero window", {{{kStalledReceiver, 4}}}},
      {"window shut", {{{kStalledReceiver, 4}}}},
      {"DNS silent", {{{kDnsFailure, 5}, {kPathLoss, 1}, {kFlappingLink, 1}}}},
      {"DNS slow", {{{kDnsFailure, 4.5}, {kHighLatency, 1}, {kFullBottleneck, 1}}}},
      {"DNS errors", {{{kDnsFailure, 6}}}},
      {"SYN silent", {{{kDeadService, 4.5}, {kPathLoss, 1}, {kFlappingLink, 1}}}},
      {"refused", {{{kDeadService, 6}, {kAddressConflict, 1}}}},
      {"unreachable", {{{kDeadService, 1}, {kDnsFailure, 1}, {kFlappingLink, 1}, {kLinkDown, 1}}}},
      {"host answers", {{{kDeadService, 1}, {kDnsFailure, 1}}}},
      {"outages", {{{kFlappingLink, 6}, {kPathLoss, -2}}}},
      {"two owners", {{{kAddressConflict, 12}}}},
      {"long trip", {{{kHighLatency, 4.6}, {kFullBottleneck, 1}, {kSlowServer, -1}}}},
      {"slow replies", {{{kSlowServer, 4.2}}}},
      {"slow requests", {{{kSlowClient, 3.5}}}},
      {"queue drops", {{{kFullBottleneck, 7}, {kPathLoss, -3}}}},
      {"queue stands", {{{kFullBottleneck, 4}, {kHighLatency, -2}}}},
      {"carrier flaps", {{{kFlappingLink, 14}}}},
      {"no carrier", {{{kLinkDown, 12}}}},
      {"pings clean", {{{kPathLoss, -0.5}, {kFlappingLink, -1}, {kDeadService, 0.5}}}},
      {"pings lost", {{{kPathLoss, 3.5}, {kFullBottleneck, 3.2}, {kFlappingLink, 2}}}},
      {"pings dead", {{{kDeadService, 1}, {kDnsFailure, 1}, {kPathLoss, 0.5}}}},
      {"large pings lost", {{{kMtuBlackHole, 7}}}},
      {"large pings pass", {{{kMtuBlackHole, -3}}}},
      {"service answers", {{{kDeadService, -4}, {kDnsFailure, -1}}}},
      {"service fails", {{{kDeadService, 1.5}, {kDnsFailure, 1.5}}}},
      {"one owner", {{{kAddressConflict, -3}}}},
  }};
}

constexpr auto kSymptomRows = symptom_rows();

}  // namespace

const FaultWords& words(Fault fault) { return kFaultWords[static_cast<size_t>(fault)]; }

std::string_view name(Symptom symptom) { return kSymptomRows[static_cast<size_t>(symptom)].name; }

std::vector<std::string> Symptoms::names() const {
  std::vector<std::string> names;
  for (size_t index = 0; index < kSymptomCount; ++index) {
    if (has(static_cast<Symptom>(index))) names.emplace_back(kSymptomRows[index].name);
  }
  return names;
}

double weight_of(Symptom symptom, Fault fault) {
  for (const Bearing& bearing : kSymptomRows[static_cast<size_t>(symptom)].bearings) {
    if (bearing.fault == fault) return bearing.weight;
  }
  return 0;
}

std::vector<double> rank_by_rule(Symptoms symptoms) {
  std::vector<double> shares(kFaultCount);
  shares[static_cast<size_t>(Fault::kNone)] = kWeightOfNoFault;
  for (size_t index = 0; index < kSymptomCount; ++index) {
    if (!symptoms.has(static_cast<Symptom>(index))) continue;
    for (const Bearing& bearing : kSymptomRows[index].bearings) {
      shares[static_cast<size_t>(bearing.fault)] += bearing.weight;
    }
  }
  double total = 0;
  for (double& share : shares) {
    share = std::exp(share);
    total += share;
  }
  for (double& share : shares) share /= total;
  return shares;
}

Fault likeliest_fault(const std::vector<double>& belief) {
  return static_cast<Fault>(std::max_element(belief.begin(), belief.end()) - belief.begin());
}

}  // namespace ganglion::agent
