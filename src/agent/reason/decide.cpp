#include "agent/reason/decide.h"

#include <numeric>

#include "agent/notes/relevance.h"
#include "agent/reason/heuristic.h"
#include "base/stopwatch.h"

namespace ganglion::agent {
namespace {

// What one note makes of the decision.
struct Verdict {
  const Note* note;
  Choice choice;
  Ground ground;
  double probability;
  Choice leaning = choice;
};

class Deliberation {
 public:
  Deliberation(const Incident& incident, const Plan& plan, Judge* model)
      : incident_(incident), plan_(plan), judge_(model != nullptr ? *model : heuristic_) {
    decision_.decided_by = model != nullptr ? Decider::kModel : Decider::kHeuristic;
  }

  Result<Decision> run(std::span<const Note> notes) {
    const bool has_model = decision_.decided_by == Decider::kModel;
    GANGLION_TRY(weigh_evidence());
    decision_.choice_without_notes = decision_.choice;
    if (decision_.diagnosis != Diagnosis::kBenignSurge) GANGLION_TRY(weigh_notes(notes));
    apply_guards();
    if (has_model) decision_.confidence = confidence_;
    if (!decision_.deferred) decision_.leaning = decision_.choice;
    return decision_;
  }

 private:
  Status weigh_evidence() {
    GANGLION_ASSIGN(const Belief kinds, judge_.diagnose(incident_.evidence));
    const auto diagnosis = likeliest<Diagnosis>(kinds);
    confidence_ = diagnosis.probability;
    const bool is_sure = diagnosis.probability >= kMinConfidence;
    decision_.diagnosis = is_sure ? diagnosis.value : diagnose_by_rule(incident_.evidence);
    if (is_sure) {
      GANGLION_ASSIGN(const Belief choices,
                      judge_.choose(incident_.evidence, diagnosis.value, plan_));
      const auto choice = likeliest<Choice>(choices);
      confidence_ = std::min(confidence_, choice.probability);
      decision_.choice = decision_.leaning = choice.value;
    }
    if (confidence_ < kMinConfidence) {
      decision_.deferred = true;
      decision_.decided_by = Decider::kHeuristic;
      decision_.choice = choose_by_rule(decision_.diagnosis, plan_);
      if (!is_sure) decision_.leaning = choose_by_rule(diagnosis.value, plan_);
    }
    if (decision_.diagnosis == Diagnosis::kBenignSurge) decision_.choice = Choice::kNothing;
    return {};
  }

  // Empty if the note asks nothing of this traffic.
  Result<std::optional<Verdict>> read(const RelevantNote& relevant, const std::string& subject) {
    GANGLION_ASSIGN(const Belief readings, judge_.read(relevant.wording, subject));
    const NoteOutcome outcome = outcome_of(readings, decision_.choice_without_notes);
    Verdict verdict{relevant.note, Choice::kAskOperator, Ground::kUnclearNote, outcome.probability};
    if (!outcome.is_sure) {
      verdict.leaning = outcome.value;
      return std::optional(verdict);
    }
    const bool changes_nothing = outcome.value == decision_.choice_without_notes;
    if (changes_nothing &&
        (relevant.in_doubt || likeliest<Reading>(readings).value == Reading::kNothing)) {
      confidence_ = std::min(confidence_, outcome.probability);
      return std::optional<Verdict>();
    }
    if (relevant.in_doubt) {
      verdict.ground = Ground::kDoubtfulNote;
    } else if (plan_.find(outcome.value) == nullptr) {
      verdict.ground = Ground::kImpossibleNote;
    } else {
      verdict = {relevant.note, outcome.value, Ground::kNote, outcome.probability};
    }
    return std::optional(verdict);
  }

  // A note that covers one vector of several conflicts with its own silence on the others.
  Status read_on_all(const RelevantNote& relevant, const std::vector<std::string>& subjects,
                     std::vector<Verdict>& verdicts) {
    size_t silent = 0;
    for (const std::string& subject : subjects) {
      GANGLION_ASSIGN(const auto verdict, read(relevant, subject));
      if (verdict) verdicts.push_back(*verdict);
      silent += verdict ? 0 : 1;
    }
    if (silent > 0 && silent < subjects.size() &&
        verdicts.back().choice != decision_.choice_without_notes) {
      verdicts.back().choice = verdicts.back().leaning = Choice::kAskOperator;
      verdicts.back().ground = Ground::kDoubtfulNote;
    }
    return {};
  }

  Status weigh_notes(std::span<const Note> notes) {
    const std::vector<std::string> subjects = subjects_of(decision_.diagnosis, incident_.evidence);
    std::vector<RelevantNote> relevant;
    for (const Note& note : notes) {
      if (auto found = relevance(note, incident_, subjects)) relevant.push_back(*std::move(found));
    }
    if (decision_.deferred && !relevant.empty()) {
      decision_.decided_by = Decider::kModel;
      decision_.choice = Choice::kAskOperator;
      decision_.ground = Ground::kUnsureWithNotes;
      decision_.notes = {relevant.front().note};
      return {};
    }
    // Notes that name an address overrule those for the whole site, which are then not even read.
    std::vector<Verdict> verdicts;
    for (const bool site_wide : {false, true}) {
      for (const RelevantNote& note : relevant) {
        if (note.note->mentions.empty() == site_wide)
          GANGLION_TRY(read_on_all(note, subjects, verdicts));
      }
      if (!verdicts.empty()) break;
    }
    if (!verdicts.empty()) settle(verdicts);
    return {};
  }

  void settle(std::vector<Verdict>& verdicts) {
    std::stable_sort(verdicts.begin(), verdicts.end(),
                     [](const Verdict& a, const Verdict& b) { return a.ground < b.ground; });
    Verdict chosen = verdicts.front();
    decision_.notes = {chosen.note};
    for (const Verdict& other : verdicts) {
      // Doubt about one note does not undo another's clear word that there be no rule.
      const bool makes_rule = !plan_.find(chosen.choice)->rules.empty();
      if (other.choice == chosen.choice || (other.ground != Ground::kNote && !makes_rule)) continue;
      if (other.ground == Ground::kNote) {
        decision_.notes.push_back(other.note);
        chosen = {chosen.note, Choice::kAskOperator, Ground::kConflictingNotes,
                  std::min(chosen.probability, other.probability)};
      } else {
        chosen = other;
        decision_.notes = {other.note};
      }
      break;
    }
    decision_.choice = chosen.choice;
    decision_.ground = chosen.ground;
    decision_.deferred = chosen.ground == Ground::kUnclearNote;
    decision_.leaning = chosen.leaning;
    confidence_ = std::min(confidence_, chosen.probability);
  }

  void apply_guards() {
    const Candidate& candidate = *plan_.find(decision_.choice);
    if (!candidate.is_permitted()) {
      decision_.ground = Ground::kCollateralLimit;
    } else if (candidate.effect.locks_out && decision_.choice != Choice::kRateLimit &&
               decision_.ground != Ground::kNote) {
      decision_.ground = Ground::kLockoutGuard;
    } else {
      return;
    }
    decision_.choice = Choice::kAskOperator;
  }

  const Incident& incident_;
  const Plan& plan_;
  HeuristicJudge heuristic_;
  Judge& judge_;
  Decision decision_;
  double confidence_ = 1;
};

}  // namespace

NoteOutcome outcome_of(const Belief& readings, Choice without_notes) {
  Belief outcomes(kChoiceCount);
  for (size_t index = 0; index < kReadingCount; ++index) {
    const auto reading = static_cast<Reading>(index);
    outcomes[static_cast<size_t>(
        reading == Reading::kNothing ? without_notes : choice_for(reading))] += readings[index];
  }
  const auto best = likeliest<Choice>(outcomes);
  const double milder =
      std::accumulate(outcomes.begin() + static_cast<int>(best.value) + 1, outcomes.end(), 0.0);
  return {best.value, best.probability,
          best.probability >= kMinConfidence &&
              (best.value >= Choice::kAskOperator || milder <= kMaxChanceOfDefiance)};
}

Result<Decision> decide(const Incident& incident, const Plan& plan, std::span<const Note> notes,
                        Judge* model) {
  const Stopwatch stopwatch;
  const size_t tokens_before = model != nullptr ? model->tokens() : 0;
  GANGLION_ASSIGN(Decision decision, Deliberation(incident, plan, model).run(notes));
  decision.milliseconds = stopwatch.seconds() * 1000;
  if (model != nullptr) decision.tokens = model->tokens() - tokens_before;
  return decision;
}

}  // namespace ganglion::agent
