#include "agent/plan/live_plan.h"

#include <set>

#include "agent/plan/candidates.h"
#include "agent/twin/fit.h"
#include "rules/offload.h"

namespace ganglion::agent {
namespace {

constexpr size_t kMaxPieces = 16;
constexpr size_t kMaxFittedSignatures = 32;
// A rule is widened by choice only on the word of this many good packets: no hit among them puts
// the harm below kHarmlessCollateral, at 95% confidence.
constexpr size_t kPacketsToWidenBy = 3000;

rules::Match without_ttl(rules::Match match) {
  std::erase_if(match.conditions,
                [](const rules::Condition& c) { return c.field == rules::Field::kTtl; });
  return match;
}

// The match as a card could hold it, and then without its TTLs, each of which takes an entry.
std::array<rules::Match, 2> plainer_forms(const rules::Match& match) {
  return {rules::offloadable_part(match), without_ttl(rules::offloadable_part(match))};
}

// Whether a SYN's signature takes the options that operating systems send.
bool takes_real_stacks(const rules::Match& match) {
  constexpr uint32_t kShortestRealHeader = 32;
  const rules::Condition* header = match.find(rules::Field::kTcpHeaderLength);
  return header != nullptr && header->ranges.back().high >= kShortestRealHeader;
}

class LivePlanner {
 public:
  LivePlanner(const Incident& incident, const Sample& strays, const Admits& admits)
      : incident_(incident), wary_(incident), admits_(admits) {
    wary_.normal.insert(wary_.normal.end(), strays.begin(), strays.end());
  }

  LivePlan run() {
    for (const Signature& signature : refined_signatures(wary_)) {
      result_.signatures.push_back(signature.match);
      add_fitted(signature);
    }
    result_.plan = plan_from(fitted_, incident_);
    std::erase_if(result_.plan.candidates, [&](const Candidate& candidate) {
      return std::any_of(candidate.rules.begin(), candidate.rules.end(), [&](const auto& rule) {
        return rule.action != rules::Action::kDrop && !admits_(rule).ok();
      });
    });
    can_challenge_ = result_.plan.find(Choice::kChallenge) != nullptr;
    for (Candidate& candidate : result_.plan.candidates) {
      candidate.effect.locks_out |=
          std::any_of(candidate.rules.begin(), candidate.rules.end(),
                      [&](const rules::Rule& rule) { return risks_clients(rule); });
    }
    compose();
    return std::move(result_);
  }

 private:
  bool is_droppable(const rules::Match& match) { return admits_({.match = match}).ok(); }

  bool twin_clears(const rules::Match& wider, const rules::Match& narrow) const {
    const Effect effect = tried(Choice::kDrop, {{.match = wider}}, wary_).effect;
    return incident_.normal.size() >= kPacketsToWidenBy && !effect.locks_out &&
           effect.normal_removed.value_or(1) <= share_matched(narrow, wary_.normal);
  }

  // A few dozen samples miss the ends of a band of TTLs, and the rule would leak there.
  bool has_chance_ttls(const rules::Match& match) const {
    constexpr size_t kSamplesToSpanABand = 100;
    return incident_.evidence.basis == Basis::kSamples &&
           incident_.attack.size() < kSamplesToSpanABand &&
           match.find(rules::Field::kTtl) != nullptr;
  }

  std::optional<rules::Match> best_form(const Signature& signature, rules::Match match) {
    if (has_chance_ttls(match)) {
      rules::Match any_ttl = without_ttl(match);
      const bool does_no_more_harm =
          share_matched(any_ttl, wary_.normal) <= share_matched(match, wary_.normal) &&
          !tried(Choice::kDrop, {{.match = any_ttl}}, wary_).effect.locks_out;
      if (does_no_more_harm) match = std::move(any_ttl);
    }
    const auto plainer = plainer_forms(match);
    const bool is_like_clients = suits_challenge(signature) && takes_real_stacks(match);
    // Real ones matter, and are too rare for a sample to show what a wider match would take.
    const bool is_rare = signature.vector == Vector::kReset || signature.vector == Vector::kIcmp;
    if (!rules::is_offloadable({.match = match}) && !is_like_clients && !is_rare) {
      for (const rules::Match& form : plainer) {
        if (rules::is_offloadable({.match = form}) && twin_clears(form, match) &&
            is_droppable(form)) {
          return form;
        }
      }
    }
    if (is_droppable(match)) return match;
    for (const rules::Match& form : plainer) {
      if (form != match && is_droppable(form)) return form;
    }
    return std::nullopt;
  }

  // The whole destination, then the blocks in it that are attacked, then the hosts.
  std::array<std::set<nic::Prefix>, 3> ways_to_split(const rules::Match& match) const {
    std::array<std::set<nic::Prefix>, 3> ways{std::set{match.destination}};
    for (const Observation& o : incident_.attack) {
      if (match.destination.is_host() || !surely_takes(match, o.packet)) continue;
      const nic::Prefix block = block_of(o.packet.destination);
      if (!block.contains(match.destination)) ways[1].insert(block);
      ways[2].emplace(o.packet.destination);
    }
    return ways;
  }

  // An earlier match may have been widened over this one.
  bool is_taken_already(const rules::Match& match) const {
    return std::all_of(incident_.attack.begin(), incident_.attack.end(), [&](const Observation& o) {
      return !surely_takes(match, o.packet) ||
             std::any_of(fitted_.begin(), fitted_.end(), [&](const Signature& earlier) {
               return surely_takes(earlier.match, o.packet);
             });
    });
  }

  void add_fitted(const Signature& signature) {
    if (is_taken_already(signature.match)) return;
    const size_t before = fitted_.size();
    for (const std::set<nic::Prefix>& pieces : ways_to_split(signature.match)) {
      if (pieces.size() > kMaxPieces || before + pieces.size() > kMaxFittedSignatures) continue;
      for (const nic::Prefix& piece : pieces) {
        rules::Match match = signature.match;
        match.destination = piece;
        const std::optional<rules::Match> form = best_form(signature, match);
        if (!form) break;
        fitted_.push_back({*form, signature.vector});
      }
      if (fitted_.size() > before) return;
    }
    if (result_.refusal.empty()) result_.refusal = admits_({.match = signature.match}).message();
  }

  // A client that is dropped from its first SYN on never shows itself to be good traffic, so the
  // harm could not be seen afterwards. Where a challenge can be had, that chance is not taken.
  bool risks_clients(const rules::Rule& rule) const {
    return can_challenge_ && rule.action != rules::Action::kChallenge &&
           takes_real_stacks(rule.match) &&
           std::any_of(fitted_.begin(), fitted_.end(), [&](const Signature& signature) {
             return signature.match == rule.match && suits_challenge(signature);
           });
  }

  // Gives each part the strongest step that adds no harm, or else a limit that is permitted.
  void compose() {
    if (fitted_.size() < 2) return;
    Candidate whole;
    std::set<rules::Action> actions;
    for (const Signature& signature : fitted_) {
      std::vector<rules::Rule> steps{{rules::Action::kDrop, signature.match}};
      if (can_challenge_ && suits_challenge(signature))
        steps.push_back({rules::Action::kChallenge, signature.match});
      steps.push_back(
          {rules::Action::kRateLimit, signature.match, limit_for(signature.match, incident_)});
      for (const rules::Rule& step : steps) {
        const bool is_limit = step.action == rules::Action::kRateLimit;
        if (!is_limit && !tried(Choice::kDrop, {step}, incident_).is_harmless()) continue;
        if (risks_clients(step) || (is_limit && !admits_(step).ok())) continue;
        std::vector<rules::Rule> all = whole.rules;
        all.push_back(step);
        Candidate larger = tried(Choice::kDrop, std::move(all), incident_);
        if (!larger.is_permitted()) continue;
        whole = std::move(larger);
        actions.insert(step.action);
        break;
      }
    }
    const auto& candidates = result_.plan.candidates;
    const auto is_same = [&](const Candidate& other) { return other.rules == whole.rules; };
    if (actions.size() > 1 && std::none_of(candidates.begin(), candidates.end(), is_same))
      result_.composed = std::move(whole);
  }

  const Incident& incident_;
  Incident wary_;  // With the strays as good traffic.
  const Admits& admits_;
  std::vector<Signature> fitted_;
  bool can_challenge_ = false;
  LivePlan result_;
};

}  // namespace

LivePlan make_live_plan(const Incident& incident, const Sample& strays, const Admits& admits) {
  return LivePlanner(incident, strays, admits).run();
}

}  // namespace ganglion::agent
