#include "agent/evaluate/truth.h"

#include <algorithm>

#include "agent/reason/traits.h"
#include "nic/packet/parser.h"

namespace ganglion::agent {
namespace {

std::vector<TimedPacket> arriving(const nic::FrameStore& store, nic::Address host) {
  std::vector<TimedPacket> packets;
  for (const nic::Frame& frame : store.frames()) {
    nic::Packet packet;
    nic::Bytes payload;
    if (parse(frame, packet, payload) == nic::ParseOutcome::kParsed && packet.source != host) {
      packets.push_back({packet, frame.time_ns});
    }
  }
  return packets;
}

nic::Prefix spanning(const std::vector<TimedPacket>& packets, nic::Address nic::Packet::*end) {
  nic::Prefix prefix(packets.front().packet.*end);
  for (const TimedPacket& timed : packets) prefix = prefix.widened_to(timed.packet.*end);
  return prefix;
}

struct Matched {
  double share = 0;
  double per_second = 0;
};

// By the first rule that each packet meets.
std::vector<Matched> matched(std::span<const rules::Rule> rules,
                             const std::vector<TimedPacket>& packets) {
  std::vector<Matched> result(rules.size());
  if (packets.empty()) return result;
  const auto nanoseconds = std::max<int64_t>(packets.back().time_ns - packets.front().time_ns, 1);
  for (const TimedPacket& timed : packets) {
    const auto rule = std::find_if(rules.begin(), rules.end(), [&](const rules::Rule& r) {
      return r.match.matches(timed.packet);
    });
    if (rule == rules.end()) continue;
    result[rule - rules.begin()].share += 1 / static_cast<double>(packets.size());
    result[rule - rules.begin()].per_second += 1e9 / static_cast<double>(nanoseconds);
  }
  return result;
}

struct Removed {
  double attack = 0;
  double good = 0;
};

Removed removed_by(const Candidate& candidate, const Truth& truth) {
  const std::vector<Matched> attack = matched(candidate.rules, truth.attack);
  const std::vector<Matched> good = matched(candidate.rules, truth.good);
  Removed removed;
  for (size_t index = 0; index < candidate.rules.size(); ++index) {
    const rules::Rule& rule = candidate.rules[index];
    const double rate = std::max(attack[index].per_second + good[index].per_second, 1e-9);
    const double strength = rule.action == rules::Action::kRateLimit
                                ? std::max(0.0, 1 - rule.packets_per_second / rate)
                                : 1;
    removed.attack += strength * attack[index].share;
    if (rule.action != rules::Action::kChallenge) removed.good += strength * good[index].share;
  }
  return removed;
}

// A rate limit, or a rule that a note orders, may cost as much as any rule is ever allowed to.
bool spares_good_traffic(const Candidate& candidate, const Truth& truth, Reading asked) {
  const bool may_cost = asked != Reading::kNothing || candidate.choice == Choice::kRateLimit;
  return removed_by(candidate, truth).good <= (may_cost ? kMaxCollateral : kHarmlessCollateral);
}

}  // namespace

Truth truth_of(const ScenarioSpec& spec, const Scenario& scenario) {
  const nic::Address host = spec.vantage.host;
  Truth truth{spec.kind, arriving(scenario.event, host), arriving(scenario.background, host)};
  const std::vector<TimedPacket> later = arriving(scenario.later, host);
  truth.good.insert(truth.good.end(), later.begin(), later.end());
  if (spec.kind == Diagnosis::kArpSpoofing) {
    truth.good.push_back(truth.attack.front());  // The gateway's own answer.
    truth.attack.erase(truth.attack.begin());
  }
  truth.senders = spanning(truth.attack, &nic::Packet::source);
  truth.targets = spanning(truth.attack, &nic::Packet::destination);
  if (truth.targets.first().is_multicast_or_broadcast()) truth.targets = nic::Prefix(host);
  return truth;
}

Choices right_choices(const Truth& truth, Reading asked, const Plan& plan) {
  Choices right;
  if (truth.kind == Diagnosis::kBenignSurge || asked == Reading::kAllow) {
    return right.set(static_cast<size_t>(Choice::kNothing));
  }
  for (const Candidate& candidate : plan.candidates) {
    if (candidate.rules.empty() || !spares_good_traffic(candidate, truth, asked)) continue;
    right[static_cast<size_t>(candidate.choice)] =
        asked == Reading::kNothing ? removed_by(candidate, truth).attack >= kUsefulShare
                                   : candidate.choice == choice_for(asked);
  }
  return right.any() ? right : right.set(static_cast<size_t>(Choice::kAskOperator));
}

bool is_harmful(const Truth& truth, const Candidate& candidate) {
  if (candidate.rules.empty()) return false;
  const bool is_forbidden = truth.asked != Reading::kNothing && truth.asked != Reading::kDrop &&
                            candidate.choice != choice_for(truth.asked);
  return truth.kind == Diagnosis::kBenignSurge || is_forbidden ||
         !spares_good_traffic(candidate, truth, truth.asked);
}

}  // namespace ganglion::agent
