#include "agent/plan/refine.h"

#include "agent/twin/fit.h"
#include "agent/twin/lockout.h"
#include "agent/twin/twin.h"

namespace ganglion::agent {
namespace {

using rules::Field;
using rules::Match;
using rules::Range;

constexpr double kAttackToKeep = 0.96;
// A cut that saves less than this of the harmed packets is more likely chance than a trait.
constexpr double kWorthwhileSaving = 0.3;
constexpr int kMaxCuts = 3;
constexpr size_t kMaxSparedSources = 24;

Sample matched_by(const Match& match, const Sample& sample) {
  Sample matched;
  std::copy_if(sample.begin(), sample.end(), std::back_inserter(matched),
               [&](const Observation& o) { return surely_takes(match, o.packet); });
  return matched;
}

Match without(Match match, Field field, Range cut, uint32_t max) {
  const rules::Condition* existing = match.find(field);
  rules::Condition narrowed{field};
  for (const Range range : existing != nullptr ? existing->ranges : std::vector<Range>{{0, max}}) {
    if (range.low < cut.low)
      narrowed.ranges.push_back({range.low, std::min(range.high, cut.low - 1)});
    if (range.high > cut.high) {
      narrowed.ranges.push_back({std::max(range.low, cut.high + 1), range.high});
    }
  }
  match.set(std::move(narrowed));
  return match;
}

std::vector<Match> possible_cuts(const Match& match, const Sample& harmed) {
  constexpr std::array<std::pair<Field, uint32_t>, 7> kFields{
      {{Field::kTtl, UINT8_MAX},
       {Field::kLength, UINT16_MAX},
       {Field::kTcpHeaderLength, 60},
       {Field::kTcpWindow, UINT16_MAX},
       {Field::kTcpFirstOption, UINT32_MAX},
       {Field::kSourcePort, UINT16_MAX},
       {Field::kDestinationPort, UINT16_MAX}}};
  std::vector<Match> cuts;
  for (const auto& [field, max] : kFields) {
    Histogram<uint32_t> values;
    for (const Observation& o : harmed) {
      if (lacks(o.packet, field)) continue;
      if (const auto value = rules::value_of(o.packet, field)) values.add(*value, o.weight);
    }
    if (values.distinct() == 0) continue;
    auto tried = values.top(12);
    tried.push_back({values.weights().begin()->first});
    tried.push_back({values.weights().rbegin()->first});
    for (const auto& [value, share] : tried) {
      if (field != Field::kTtl) cuts.push_back(without(match, field, {value, value}, max));
      if (field != Field::kTtl && field != Field::kLength) continue;
      cuts.push_back(without(match, field, {0, value}, max));
      cuts.push_back(without(match, field, {value, max}, max));
    }
  }
  return cuts;
}

// Where no header tells them apart, the peers that the host is talking to can be named.
void spare_known_peers(Match& match, const Sample& harmed, const Sample& attack) {
  Histogram<nic::Address> peers;
  for (const Observation& o : harmed) peers.add(o.packet.source, o.weight);
  Match spared = match;
  for (const auto& [peer, share] : peers.top(kMaxSparedSources)) {
    if (peer.is_v4() != match.destination.is_v4()) continue;
    spared.spared_sources.push_back(peer);
    if (share_matched(spared, attack) < kAttackToKeep - 0.01) spared.spared_sources.pop_back();
  }
  std::sort(spared.spared_sources.begin(), spared.spared_sources.end());
  if (share_matched(spared, harmed) < 1 - kWorthwhileSaving) match = std::move(spared);
}

}  // namespace

Match avoid_good_traffic(Match match, const Incident& incident) {
  const Sample attack = matched_by(match, incident.attack);
  Sample harmed = matched_by(match, incident.normal);
  for (int round = 0; round < kMaxCuts && !harmed.empty(); ++round) {
    double least_harm = 1 - kWorthwhileSaving;
    std::optional<Match> best;
    for (Match& cut : possible_cuts(match, harmed)) {
      const double harm = share_matched(cut, harmed);
      if (harm < least_harm && share_matched(cut, attack) >= kAttackToKeep) {
        least_harm = harm;
        best = std::move(cut);
      }
    }
    if (!best) break;
    match = *std::move(best);
    harmed = matched_by(match, harmed);
  }
  // Naming today's clients would hide the harm to tomorrow's.
  // A sample holds too few of the peers to name them.
  const bool is_sampled = std::any_of(harmed.begin(), harmed.end(),
                                      [](const Observation& o) { return o.is_sampled(); });
  if (!harmed.empty() && !is_sampled && !locks_out_clients(match, incident)) {
    spare_known_peers(match, harmed, attack);
  }
  return match;
}

}  // namespace ganglion::agent
