#include "agent/twin/twin.h"

#include "agent/twin/fit.h"
#include "agent/twin/lockout.h"

namespace ganglion::agent {
namespace {

constexpr size_t kPacketsToJudgeBy = 20;
// No hit among this many samples puts the harm below kHarmlessCollateral, at 95% confidence.
constexpr size_t kSamplesToClearBy = 3000;

// A one-way capture of an attack alone has strays too, and they prove nothing about good traffic.
bool has_good_traffic(const Incident& incident) {
  const auto is_proven = [&](const Observation& o) {
    return o.vector == Vector::kTrusted || o.vector == Vector::kStream || is_session(o.vector) ||
           o.time < incident.start - nic::kSecond;
  };
  const auto proven = std::count_if(incident.normal.begin(), incident.normal.end(), is_proven);
  return static_cast<size_t>(proven) >= kPacketsToJudgeBy;
}

// An outer match takes tunnels too, and the twin knows only what is inside those.
bool may_cut_tunnels(const rules::Rule& rule, const Incident& incident) {
  return incident.has_tunnels && rule.match.is_outer() && rule.match.sources.empty();
}

// Whether finding next to no harm means that there is none.
bool can_clear(std::span<const rules::Rule> rules, const std::vector<double>& strengths,
               const Incident& incident) {
  const auto is_blind = [&](const rules::Rule& rule) { return may_cut_tunnels(rule, incident); };
  if (std::any_of(rules.begin(), rules.end(), is_blind)) return false;
  bool is_sampled = incident.evidence.sampling_rate > 1;
  // During an attack, good samples that resemble it are counted with it.
  size_t earlier = 0;
  for (const Observation& o : incident.normal) {
    is_sampled |= o.is_sampled();
    earlier += o.time < incident.start - kTrickleMargin ? 1 : 0;
    for (size_t index = 0; index < rules.size() && o.packet.lacks != 0; ++index) {
      if (strengths[index] > 0 && fit(rules[index].match, o.packet) == Fit::kMaybe) return false;
    }
  }
  return !is_sampled || rules.empty() || earlier >= kSamplesToClearBy;
}

double share_removed(std::span<const rules::Rule> rules, const std::vector<double>& strengths,
                     const Sample& sample) {
  double removed = 0;
  for (const Observation& o : sample) {
    const auto rule = std::find_if(rules.begin(), rules.end(), [&](const rules::Rule& r) {
      return surely_takes(r.match, o.packet);
    });
    if (rule != rules.end()) removed += o.weight * strengths[rule - rules.begin()];
  }
  return sample.empty() ? 0 : removed / total_weight(sample);
}

}  // namespace

double share_matched(const rules::Match& match, const Sample& sample) {
  const rules::Rule rule{.match = match};
  return share_removed({&rule, 1}, {1.0}, sample);
}

double rate_matched(const rules::Match& match, const Sample& sample) {
  double packets = 0;
  int64_t first = INT64_MAX;
  int64_t last = 0;
  for (const Observation& o : sample) {
    if (!surely_takes(match, o.packet)) continue;
    packets += o.weight;
    first = std::min(first, o.time);
    last = std::max(last, o.time);
  }
  return packets == 0 ? 0
                      : packets / std::max(seconds_between(first, last), packets < 100 ? 1 : 1e-3);
}

Effect replay(std::span<const rules::Rule> rules, const Incident& incident) {
  Effect effect;
  std::vector<double> on_attack;
  std::vector<double> on_normal;
  for (const rules::Rule& rule : rules) {
    double strength = 1;
    if (rule.action == rules::Action::kRateLimit) {
      const double rate =
          rate_matched(rule.match, incident.attack) + rate_matched(rule.match, incident.normal);
      strength = rate > rule.packets_per_second ? 1 - rule.packets_per_second / rate : 0;
    }
    on_attack.push_back(strength);
    on_normal.push_back(rule.action == rules::Action::kChallenge ? 0 : strength);
    effect.locks_out |= on_normal.back() > 0.5 && (may_cut_tunnels(rule, incident) ||
                                                   locks_out_clients(rule.match, incident));
  }
  effect.attack_removed = share_removed(rules, on_attack, incident.attack);
  const double normal_removed = share_removed(rules, on_normal, incident.normal);
  const bool has_enough =
      has_good_traffic(incident) ||
      normal_removed * static_cast<double>(incident.normal.size()) >= kPacketsToJudgeBy;
  if (has_enough &&
      (normal_removed > kHarmlessCollateral || can_clear(rules, on_normal, incident))) {
    effect.normal_removed = normal_removed;
  }
  return effect;
}

}  // namespace ganglion::agent
