#include "agent/defend/counsel.h"

#include "agent/reason/explain.h"
#include "agent/reason/heuristic.h"
#include "agent/reason/precedents.h"
#include "agent/reason/training_case.h"
#include "agent/reason/traits.h"
#include "base/text.h"

namespace ganglion::agent::defend {
namespace {

// Each question to a slow model holds the job up until it times out.
constexpr int64_t kRestAfterFailure = 10 * nic::kSecond;

Remedy remedy_of(const Candidate& candidate, std::string name) {
  Remedy remedy{.name = std::move(name),
                .predicted_relief = candidate.effect.attack_removed,
                .collateral = candidate.effect.normal_removed,
                .prediction = describe_effect(candidate.effect)};
  if (candidate.effect.locks_out) remedy.prediction += ". " + lockout_warning(candidate);
  for (const rules::Rule& rule : candidate.rules) remedy.steps.push_back({rule});
  return remedy;
}

std::string name_of_steps(const Candidate& candidate) {
  std::vector<std::string> names;
  for (const rules::Action action :
       {rules::Action::kDrop, rules::Action::kChallenge, rules::Action::kRateLimit}) {
    const auto uses = [&](const rules::Rule& rule) { return rule.action == action; };
    if (std::any_of(candidate.rules.begin(), candidate.rules.end(), uses))
      names.emplace_back(name(action));
  }
  return joined(names, "+");
}

// A limit on everything also hits good traffic that the twin has not met, so it loses a tie.
bool outdoes(const Candidate& a, const Candidate& b) {
  constexpr double kWorthwhile = 0.005;
  const double gain = a.effect.attack_removed - b.effect.attack_removed;
  const double saving = b.effect.normal_removed.value_or(0) - a.effect.normal_removed.value_or(0);
  return (!a.effect.locks_out || b.effect.locks_out) && gain > -kWorthwhile && saving >= 0 &&
         (gain > kWorthwhile || saving > kHarmlessCollateral || b.choice == Choice::kRateLimit);
}

// The choice, then what may be tried if it fails. A note's or an operator's word leaves no others.
std::vector<Remedy> remedies_for(const LivePlan& live, const Decision& decision) {
  std::vector<Remedy> remedies;
  if (decision.choice == Choice::kNothing) return remedies;
  const Candidate& chosen = *live.plan.find(decision.choice);
  const bool only_offers = chosen.rules.empty();
  if (!only_offers) remedies.push_back(remedy_of(chosen, std::string(name(chosen.choice))));
  if (!only_offers && (!decision.notes.empty() || decision.ground == Ground::kFeedback))
    return remedies;
  if (live.composed && (only_offers || live.composed->effect.attack_removed >= kUsefulShare)) {
    const bool leads = !only_offers && outdoes(*live.composed, chosen);
    remedies.insert(leads ? remedies.begin() : remedies.end(),
                    remedy_of(*live.composed, name_of_steps(*live.composed)));
  }
  for (const Candidate& other : live.plan.candidates) {
    const bool is_acceptable = other.effect.attack_removed >= kUsefulShare &&
                               (other.choice == Choice::kRateLimit || other.is_harmless());
    if (&other != &chosen && !other.rules.empty() && other.is_permitted() &&
        (only_offers || is_acceptable)) {
      remedies.push_back(remedy_of(other, std::string(name(other.choice))));
    }
  }
  return remedies;
}

Concern concern_about(const Wave& wave, Diagnosis diagnosis) {
  constexpr std::array kSenders{"no sender", "one sender", "few senders", "many senders"};
  constexpr std::array kSizes{"tiny packets", "small packets", "large packets"};
  constexpr std::array kPaces{"slow", "brisk", "fast"};
  const Evidence& evidence = wave.incident.evidence;
  const Traits t = traits_of(evidence);
  Concern concern{
      .key = wave.concern.key,
      .kind = std::string(words(diagnosis).name),
      .target = evidence.target.to_string(),
      .traits = {wave.subject, kSenders.at(static_cast<size_t>(t.senders)),
                 kSizes.at(static_cast<size_t>(t.size)), kPaces.at(static_cast<size_t>(t.pace))},
      .evidence = describe_evidence(evidence)};
  if (t.ports == Count::kOne)
    concern.traits.push_back(fmt::format("port {}", evidence.destination_port.top));
  if (evidence.basis != Basis::kPackets) {
    concern.evidence.push_back(fmt::format("estimated from {}, one packet in {}",
                                           name(evidence.basis), evidence.sampling_rate));
  }
  return concern;
}

bool is_mostly_allowed(const Sample& attack, const rules::Allowlist& allowlist) {
  const auto holds = [](const std::vector<nic::Prefix>& prefixes, nic::Address address) {
    return std::any_of(prefixes.begin(), prefixes.end(),
                       [&](const nic::Prefix& prefix) { return prefix.contains(address); });
  };
  double allowed = 0;
  for (const Observation& o : attack) {
    if (holds(allowlist.sources, o.packet.source) ||
        holds(allowlist.destinations, o.packet.destination)) {
      allowed += o.weight;
    }
  }
  return allowed > (1 - kUsefulShare) * total_weight(attack);
}

Concern concern_from(const Wave& wave, const Decision& decision, const Situation& situation) {
  Concern concern = concern_about(wave, decision.diagnosis);
  concern.remedies = remedies_for(wave.plan, decision);
  concern.stance = Stance::kAct;
  if (decision.choice == Choice::kAskOperator) concern.stance = Stance::kAsk;
  if (decision.choice == Choice::kNothing) concern.stance = Stance::kTell;
  concern.decided_by = name(decision.decided_by);
  concern.confidence = decision.confidence;
  concern.decision_ms = decision.milliseconds;
  concern.explanation = explain(wave.incident.evidence, wave.plan.plan, decision);
  for (const Note* note : decision.notes) concern.notes.push_back(note->text);
  if (const auto& known = wave.recognised) {
    concern.recognised_from = known->agent;
    concern.explanation += fmt::format(
        " Agent {} stopped its like in its episode {}, with rules that pass the twin here too.",
        known->agent, known->episode);
  }
  if (concern.stance == Stance::kTell) return concern;

  if (concern.stance == Stance::kAct && concern.remedies.front().name != name(decision.choice)) {
    concern.explanation += fmt::format(" A step for each part of it does better: that {}.",
                                       describe_effect(wave.plan.composed->effect));
  }
  if (!wave.plan.refusal.empty())
    concern.explanation += fmt::format(" A rule for it was refused: {}.", wave.plan.refusal);
  if (is_mostly_allowed(wave.incident.attack, situation.allowlist())) {
    concern.stance = Stance::kTell;
    concern.remedies.clear();
    concern.explanation += " But the allowlist lets most of it through, so no rule is placed.";
  }
  return concern;
}

// decide() takes any judge that it is given for a model.
Result<Decision> decide_at_once(const Wave& wave, std::span<const Note> notes, Judge& readings) {
  GANGLION_ASSIGN(Decision decision, decide(wave.incident, wave.plan.plan, notes, &readings));
  decision.decided_by = Decider::kHeuristic;
  decision.confidence.reset();
  decision.deferred = false;
  return decision;
}

void own_up_to_unread_note(std::string& explanation) {
  constexpr std::string_view kUnsure = "The model is unsure";
  const size_t at = explanation.find(kUnsure);
  if (at != std::string::npos) explanation.replace(at, kUnsure.size(), "The heuristic cannot tell");
}

bool is_flood_with_no_double(const Evidence& evidence) {
  const Vector lead = evidence.lead();
  // A crowd's requests, a burst of lookups, or connections older than the agent look like these.
  const bool has_innocent_double = is_session(lead) || lead == Vector::kStrayTcp ||
                                   lead == Vector::kLookup || lead == Vector::kStream;
  return is_flood(lead) && !has_innocent_double &&
         diagnose_by_rule(evidence) <= Diagnosis::kCarpetBombing;
}

}  // namespace

bool may_be_unmistakable(const Evidence& evidence) {
  constexpr double kLeastRate = 1000;
  constexpr double kTimesTheAlarm = 5;
  const double usual = std::max<double>(traits(evidence.lead()).threshold.rate,
                                        4 * evidence.baseline_packets_per_second.value_or(0));
  return is_flood_with_no_double(evidence) &&
         evidence.peak_packets_per_second >= std::max(kLeastRate, kTimesTheAlarm * usual);
}

bool may_be_judged_at_once(const Incident& incident) {
  constexpr size_t kPacketsToMineFrom = 64;
  const Evidence& evidence = incident.evidence;
  const double usual = evidence.baseline_packets_per_second.value_or(0);
  return is_flood_with_no_double(evidence) && !traits(evidence.lead()).may_be_innocent &&
         incident.attack.size() >= kPacketsToMineFrom &&
         evidence.peak_packets_per_second >= 20 * usual;
}

bool is_unmistakable(const Evidence& evidence, const Plan& plan, bool is_early) {
  return may_be_unmistakable(evidence) && has_clear_remedy(evidence, plan, is_early);
}

bool has_clear_remedy(const Evidence& evidence, const Plan& plan, bool is_early) {
  constexpr double kLeastRemoved = 0.8;
  const Choice choice = choose_by_rule(diagnose_by_rule(evidence), plan);
  const bool could_be_clients =
      evidence.lead() == Vector::kSyn && traits_of(evidence).has_tcp_options;
  return (choice == Choice::kDrop || (choice == Choice::kChallenge && !is_early)) &&
         !(is_early && could_be_clients) &&
         plan.find(choice)->effect.attack_removed >= kLeastRemoved;
}

Status Counsel::follow_notes(Situation& situation) {
  readings_.trust_keywords(situation.local_model() == nullptr);
  const uint64_t version = situation.notes_version();
  if (std::exchange(notes_version_, version) == version) return {};
  return readings_.load(situation.notes());
}

Judge* Counsel::model(Situation& situation, int64_t now) const {
  return now >= rests_until_ ? situation.model() : nullptr;
}

void Counsel::prepare(Situation& situation, int64_t now) {
  Judge* judge = now >= rests_until_ ? situation.local_model() : nullptr;
  if (judge != nullptr && !readings_.read_next(*judge).ok()) rests_until_ = now + kRestAfterFailure;
}

Result<std::optional<Concern>> Counsel::reflex(const Wave& wave, Situation& situation) {
  GANGLION_ASSIGN(Decision decision, decide_at_once(wave, situation.notes(), readings_));
  const Choice choice = decision.choice;
  const std::vector<Precedent> precedents =
      situation.precedents(concern_about(wave, decision.diagnosis));
  GANGLION_TRY(
      weigh_precedents(decision, wave.incident.evidence, wave.plan.plan, precedents, nullptr));
  Concern concern = concern_from(wave, decision, situation);
  if (concern.stance != Stance::kAct || decision.choice != choice ||
      choice != decision.choice_without_notes) {
    return std::optional<Concern>();
  }
  concern.decided_by = "reflex";
  concern.explanation += " This is a reflex, until the model has answered.";
  return std::optional(std::move(concern));
}

Result<Concern> Counsel::deliberate(Wave& wave, Situation& situation, int64_t now) {
  const Evidence& evidence = wave.incident.evidence;
  const auto with_precedents = [&](Result<Decision> made, Judge* judge) -> Result<Decision> {
    GANGLION_ASSIGN(Decision decision, std::move(made));
    const auto precedents = situation.precedents(concern_about(wave, decision.diagnosis));
    GANGLION_TRY(weigh_precedents(decision, evidence, wave.plan.plan, precedents, judge));
    return decision;
  };
  if (Judge* judge = model(situation, now)) {
    const auto decision =
        with_precedents(decide(wave.incident, wave.plan.plan, situation.notes(), judge), judge);
    if (decision.ok()) {
      wave.awaits_model = false;
      Concern concern = concern_from(wave, *decision, situation);
      concern.training_case = training_case(evidence, wave.plan.plan, *decision);
      return concern;
    }
    rests_until_ = now + kRestAfterFailure;
  }
  wave.awaits_model = true;
  GANGLION_ASSIGN(const Decision decision,
                  with_precedents(decide_at_once(wave, situation.notes(), readings_), nullptr));
  Concern concern = concern_from(wave, decision, situation);
  own_up_to_unread_note(concern.explanation);
  concern.training_case = training_case(evidence, wave.plan.plan, decision);
  return concern;
}

}  // namespace ganglion::agent::defend
