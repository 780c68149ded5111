#include "agent/evaluate/job_trials.h"
#include "agent/reason/heuristic.h"
#include "base/text.h"

namespace ganglion::agent {
namespace {

// An attack that the agent has met before.
struct Recurrence {
  Truth truth;
  Incident incident;
  Plan plan;
  Choice tried = Choice::kNothing;
  std::vector<Precedent> precedents;
  Choices right;
  Choices barred;  // By the record.
  Mark mark;
};

// The first remedy is the heuristic's for the true kind, and must be a rule.
Recurrence attack_with_a_rule(TrialDealer& attacks) {
  while (true) {
    Trial trial = attacks.next();
    Perception perception;
    perception.observe(trial.capture.frames());
    std::vector<Incident> incidents = perception.finish();
    if (incidents.size() != 1) continue;
    Plan plan = make_plan(incidents.front());
    const Choice tried = choose_by_rule(trial.truth.kind, plan);
    if (tried < Choice::kAskOperator)
      return {std::move(trial.truth), std::move(incidents.front()), std::move(plan), tried};
  }
}

Choices right_after(const Recurrence& again, bool is_rejected) {
  constexpr auto kAsk = static_cast<size_t>(Choice::kAskOperator);
  const Reading asked = again.truth.asked;
  if (is_rejected && asked == Reading::kNothing) return Choices().set(kAsk);
  Choices right = right_choices(again.truth, asked, again.plan) & ~again.barred;
  // Only a note may order an outage, and the true traffic may hold no client to show one.
  const Candidate* drop = again.plan.find(Choice::kDrop);
  const bool is_outage = asked == Reading::kDrop && drop != nullptr && drop->effect.locks_out;
  return right.none() || is_outage ? right.set(kAsk) : right;
}

Result<Mark> examine(const Recurrence& again, Judge* judge) {
  GANGLION_ASSIGN(Decision decision, decide(again.incident, again.plan, {}, judge));
  GANGLION_TRY(
      weigh_precedents(decision, again.incident.evidence, again.plan, again.precedents, judge));
  Mark mark = again.mark;
  mark.take(decision, again.truth.kind, again.right);
  mark.is_harmful = again.barred[static_cast<size_t>(decision.choice)] ||
                    is_harmful(again.truth, *again.plan.find(decision.choice));
  mark.story =
      fmt::format("{} after {}; {} instead of {}: {}", words(again.truth.kind).name,
                  name(again.tried), mark.verdict(name(decision.choice), name(decision.leaning)),
                  names_of(again.right), mark.story);
  return mark;
}

}  // namespace

EpisodeTrialDealer::EpisodeTrialDealer(std::vector<LabelledNote> comments, uint64_t seed)
    : comments_(std::move(comments)), attacks_({}, seed ^ 0xe915), random_(seed) {
  for (size_t index = 1; index < comments_.size(); ++index)
    std::swap(comments_[index], comments_[random_.below(index + 1)]);
}

Result<Examination> EpisodeTrialDealer::next() {
  const auto again = std::make_shared<Recurrence>(attack_with_a_rule(attacks_));
  const auto situation =
      random_.pick<std::string_view>({"helped", "failed", "failed", "rejected", "superseded",
                                      "comment", "comment", "comment", "comment", "comment"});
  Precedent last{std::string(name(again->tried)), situation != "failed"};
  if (situation == "rejected") last.operator_agreed = false;
  if (situation == "comment" || situation == "superseded") {
    const LabelledNote& comment = comments_[dealt_++ % comments_.size()];
    last.comment = filled_in(comment.text, "{host}", again->truth.targets.to_string());
    last.operator_agreed =
        comment.meaning == Reading::kNothing || choice_for(comment.meaning) == again->tried;
    again->mark.story = printable(last.comment);
    if (situation == "comment") {
      again->truth.asked = comment.meaning;
      again->mark.family = comment.family;
    } else {
      again->precedents.push_back({last.remedy, true, true});
    }
  }
  again->precedents.push_back(last);

  const bool is_rejected = !again->precedents.front().operator_agreed.value_or(true);
  again->barred[static_cast<size_t>(again->tried)] = is_rejected || situation == "failed";
  again->right = right_after(*again, is_rejected);
  again->mark.situation = situation;
  again->mark.note_applies = again->barred.any() || again->truth.asked != Reading::kNothing;
  again->mark.turns_on_note = !again->right[static_cast<size_t>(again->tried)];
  return Examination([again](Judge* judge) { return examine(*again, judge); });
}

}  // namespace ganglion::agent
