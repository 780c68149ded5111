#include "agent/plan/planner.h"

#include <cmath>

#include "agent/plan/candidates.h"
#include "agent/plan/refine.h"

namespace ganglion::agent {
namespace {

using rules::Action;
using rules::Rule;

// Harmful signatures are left out when the harmless ones do this much of the job.
constexpr double kEnoughWithoutHarm = 0.85;

Candidate harmless_part(const std::vector<Rule>& drops, const Incident& incident) {
  Candidate kept = tried(Choice::kDrop, {}, incident);
  for (const Rule& rule : drops) {
    std::vector<Rule> rules = kept.rules;
    rules.push_back(rule);
    Candidate larger = tried(Choice::kDrop, std::move(rules), incident);
    if (larger.is_harmless()) kept = std::move(larger);
  }
  return kept;
}

}  // namespace

Candidate tried(Choice choice, std::vector<Rule> rules, const Incident& incident) {
  const Effect effect = replay(rules, incident);
  return {choice, std::move(rules), effect};
}

uint32_t limit_for(const rules::Match& match, const Incident& incident) {
  const double rate = std::max(
      {2 * rate_matched(match, incident.normal), rate_matched(match, incident.attack) / 100, 1.0});
  const double unit = std::pow(10, std::floor(std::log10(rate)));
  return static_cast<uint32_t>(std::min(std::ceil(rate / unit) * unit, 1e9));
}

std::string_view name(Choice choice) {
  constexpr std::array<std::string_view, kChoiceCount> kNames{"drop", "challenge", "rate_limit",
                                                              "ask_operator", "nothing"};
  return kNames[static_cast<size_t>(choice)];
}

const Candidate* Plan::find(Choice choice) const {
  for (const Candidate& candidate : candidates) {
    if (candidate.choice == choice) return &candidate;
  }
  return nullptr;
}

std::vector<Signature> refined_signatures(const Incident& incident) {
  std::vector<Signature> signatures = mine_signatures(incident);
  for (Signature& signature : signatures)
    signature.match = avoid_good_traffic(signature.match, incident);
  return signatures;
}

Plan make_plan(const Incident& incident) {
  return plan_from(refined_signatures(incident), incident);
}

Plan plan_from(std::span<const Signature> signatures, const Incident& incident) {
  std::vector<Rule> drops;
  std::vector<Rule> challenges;
  bool has_syn = false;
  for (const Signature& signature : signatures) {
    const rules::Match& match = signature.match;
    const bool is_syn = suits_challenge(signature);
    has_syn |= is_syn;
    drops.push_back({Action::kDrop, match});
    challenges.push_back({is_syn ? Action::kChallenge : Action::kDrop, match});
  }

  Plan plan;
  if (!drops.empty()) {
    Candidate drop = tried(Choice::kDrop, drops, incident);
    Candidate harmless = harmless_part(drops, incident);
    if (!harmless.rules.empty() &&
        harmless.effect.attack_removed >= kEnoughWithoutHarm * drop.effect.attack_removed) {
      drop = std::move(harmless);
    }
    std::vector<Rule> limits;
    limits.reserve(drop.rules.size());
    for (const Rule& rule : drop.rules) {
      limits.push_back({Action::kRateLimit, rule.match, limit_for(rule.match, incident)});
    }
    plan.candidates.push_back(std::move(drop));
    if (has_syn) plan.candidates.push_back(tried(Choice::kChallenge, challenges, incident));
    plan.candidates.push_back(tried(Choice::kRateLimit, limits, incident));
  }
  plan.candidates.push_back(tried(Choice::kAskOperator, {}, incident));
  plan.candidates.push_back(tried(Choice::kNothing, {}, incident));
  return plan;
}

}  // namespace ganglion::agent
