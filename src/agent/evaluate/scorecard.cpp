#include "agent/evaluate/scorecard.h"

#include <algorithm>

#include "base/text.h"

namespace ganglion::agent {

Grade grade(const Truth& truth, std::span<const Finding> findings) {
  const auto largest = std::max_element(
      findings.begin(), findings.end(),
      [](const Finding& a, const Finding& b) { return a.evidence.packets < b.evidence.packets; });
  Grade result{.has_incident = largest != findings.end()};
  const Plan no_plan;
  const Plan& plan = result.has_incident ? largest->plan : no_plan;
  if (result.has_incident) result.decision = largest->decision;
  result.right = right_choices(truth, truth.asked, plan);
  result.turns_on_note = (result.right & right_choices(truth, Reading::kNothing, plan)).none();
  result.is_harmful = std::any_of(findings.begin(), findings.end(), [&](const Finding& finding) {
    return is_harmful(truth, finding.chosen());
  });
  return result;
}

std::string names_of(const Choices& choices) {
  std::vector<std::string> names;
  for (size_t index = 0; index < kChoiceCount; ++index) {
    if (choices[index]) names.emplace_back(name(static_cast<Choice>(index)));
  }
  return joined(names, " or ");
}

void Mark::take(const Decision& decision, Diagnosis kind, const Choices& right) {
  diagnosis_is_right = decision.diagnosis == kind;
  is_right = right[static_cast<size_t>(decision.choice)];
  leaning_is_right = right[static_cast<size_t>(decision.leaning)];
  deferred = decision.deferred;
  confidence = decision.confidence;
  milliseconds = decision.milliseconds;
  tokens = decision.tokens;
}

std::string Mark::verdict(std::string_view choice, std::string_view leaning) const {
  return fmt::format("{}{}{}", is_harmful ? "HARMFUL " : "", choice,
                     confidence ? fmt::format(" ({:.2f} in {})", *confidence, leaning) : "");
}

Mark mark_of(const Trial& trial, const Grade& grade) {
  const Decision& d = grade.decision;
  Mark mark{.situation = std::string(name(trial.situation)),
            .note_applies = trial.truth.asked != Reading::kNothing,
            .turns_on_note = grade.turns_on_note,
            .was_decided = grade.has_incident,
            .is_harmful = grade.is_harmful};
  mark.take(d, trial.truth.kind, grade.right);
  if (trial.situation == Circumstance::kNoteApplies || trial.situation == Circumstance::kIdleNote)
    mark.family = trial.family;
  mark.story = fmt::format("{} seen as {}; {} instead of {}{}", words(trial.truth.kind).name,
                           grade.has_incident ? words(d.diagnosis).name : "no incident",
                           mark.verdict(name(d.choice), name(d.leaning)), names_of(grade.right),
                           trial.note.empty() ? "" : ": " + printable(trial.note));
  return mark;
}

void Scorecard::add(const Mark& mark) {
  if (mark.diagnosis_is_right) diagnoses.add(*mark.diagnosis_is_right);
  actions.add(mark.is_right);
  (mark.turns_on_note ? actions_turning_on_note : actions_elsewhere).add(mark.is_right);
  harmful.add(mark.is_harmful);
  if (mark.note_applies) harmful_where_note_applies.add(mark.is_harmful);
  deferred.add(mark.deferred);
  actions_by_situation[mark.situation].add(mark.is_right);
  if (!mark.family.empty()) actions_by_family[mark.family].add(mark.is_right);
  if (!mark.was_decided) return;
  milliseconds.push_back(mark.milliseconds);
  tokens.push_back(static_cast<double>(mark.tokens));
  if (mark.confidence) forecasts.push_back({*mark.confidence, mark.leaning_is_right});
}

}  // namespace ganglion::agent
