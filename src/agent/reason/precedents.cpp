#include "agent/reason/precedents.h"

#include "agent/notes/relevance.h"
#include "agent/reason/heuristic.h"
#include "base/text.h"

namespace ganglion::agent {
namespace {

void revise(Decision& decision, Choice choice, Ground ground) {
  if (choice != decision.choice) decision.ground = ground;
  decision.choice = decision.leaning = choice;
}

// Unlike a note, a comment cannot order an outage.
Choice within_guards(Choice choice, const Plan& plan) {
  const Candidate* candidate = plan.find(choice);
  const bool is_safe = candidate != nullptr && candidate->is_permitted() &&
                       (!candidate->effect.locks_out || choice == Choice::kRateLimit);
  return is_safe ? choice : Choice::kAskOperator;
}

void weigh_record(Decision& decision, const Plan& plan, std::span<const Precedent> precedents) {
  const auto standing = [&](Choice choice) { return standing_of(name(choice), precedents); };
  if (decision.choice >= Choice::kAskOperator) return;
  if (standing(decision.choice) == Standing::kRejected) {
    revise(decision, Choice::kAskOperator, Ground::kRejectedBefore);
  } else if (standing(decision.choice) == Standing::kFailed) {
    Choice next = Choice::kAskOperator;
    for (const Standing worst : {Standing::kHelped, Standing::kUntried}) {
      Plan rest = plan;
      std::erase_if(rest.candidates,
                    [&](const Candidate& c) { return standing(c.choice) > worst; });
      if (next == Choice::kAskOperator) next = choose_by_rule(decision.diagnosis, rest);
    }
    revise(decision, next, Ground::kFailedBefore);
  }
}

}  // namespace

Standing standing_of(std::string_view remedy, std::span<const Precedent> precedents) {
  std::optional<bool> agreed;
  std::optional<bool> helped;
  for (const Precedent& precedent : precedents) {
    if (precedent.remedy != remedy) continue;
    if (!agreed) agreed = precedent.operator_agreed;
    if (!helped) helped = precedent.helped;
  }
  if (!agreed.value_or(true)) return Standing::kRejected;
  if (!helped) return Standing::kUntried;
  return *helped ? Standing::kHelped : Standing::kFailed;
}

std::string feedback_wording(std::string_view comment, int64_t unix_ns) {
  std::string line(trimmed(comment.substr(0, kMaxNoteBytes)));
  std::replace_if(
      line.begin(), line.end(), [](char c) { return c == '\n' || c == '\r'; }, ' ');
  const auto notes = parse_notes(line);
  if (!notes.ok() || notes->empty()) return printable(line);
  if (!notes->front().schedule.holds_at(unix_ns / nic::kSecond)) return {};
  return wording_for(notes->front(), [](const Mention&) { return Party::kHost; });
}

Result<Belief> read_feedback(std::span<const Precedent> precedents, std::string_view remedy,
                             int64_t unix_ns, Consultation& consultation) {
  const auto latest = std::find_if(precedents.begin(), precedents.end(), [&](const Precedent& p) {
    return (remedy.empty() || p.remedy.empty() || p.remedy == remedy) &&
           (p.operator_agreed.has_value() || !p.comment.empty());
  });
  if (latest == precedents.end()) return Belief();
  const std::string wording = feedback_wording(latest->comment, unix_ns);
  if (wording.empty()) return Belief();
  return consultation.ask(Matter::kFeedback, wording, {});
}

Status weigh_precedents(Decision& decision, const Evidence& evidence, const Plan& plan,
                        std::span<const Precedent> precedents, Judge* model) {
  if (!decision.notes.empty() || decision.diagnosis == Diagnosis::kBenignSurge) return {};
  Ruling ruling;
  Consultation consultation(model, ruling);
  GANGLION_ASSIGN(const Belief readings,
                  read_feedback(precedents, {}, evidence.start_unix_ns, consultation));
  weigh_record(decision, plan, precedents);
  if (!readings.empty()) {
    const NoteOutcome outcome = outcome_of(readings, decision.choice);
    consultation.rely_on(outcome.probability);
    // "Block it" does not bring back a drop that has since failed.
    const bool has_failed = standing_of(name(outcome.value), precedents) == Standing::kFailed;
    const Choice asked = has_failed ? decision.choice : within_guards(outcome.value, plan);
    revise(decision, outcome.is_sure ? asked : Choice::kAskOperator, Ground::kFeedback);
    decision.deferred |= !outcome.is_sure;
    decision.leaning = asked;
  }
  consultation.finish();
  if (ruling.confidence) {
    decision.confidence = std::min(decision.confidence.value_or(1), *ruling.confidence);
    if (decision.ground == Ground::kFeedback) decision.decided_by = Decider::kModel;
  }
  decision.milliseconds += ruling.milliseconds;
  decision.tokens += ruling.tokens;
  return {};
}

}  // namespace ganglion::agent
