#include "agent/evaluate/job_trials.h"

#include "agent/troubleshoot/fault_cases.h"
#include "base/text.h"

namespace ganglion::agent {
namespace {

constexpr size_t kOtherNotesInACrowd = 199;

Mark mark_of(Mark mark, const Ruling& ruling) {
  mark.deferred = ruling.deferred;
  mark.confidence = ruling.confidence;
  mark.milliseconds = ruling.milliseconds;
  mark.tokens = ruling.tokens;
  return mark;
}

std::string_view handling_name(Handling handling) {
  constexpr std::array<std::string_view, kHandlingCount> kNames{"", "fix", "ask", "tell", "quiet"};
  return kNames.at(static_cast<size_t>(handling));
}

std::string_view stance_name(Stance stance) {
  constexpr std::array<std::string_view, 3> kNames{"act", "ask", "tell"};
  return kNames.at(static_cast<size_t>(stance));
}

// The rest of an order is tried in turn, so every option in it counts.
Leave strictest_in(const CongestionDecision::Outcome& outcome, std::span<const Leave> leaves) {
  Leave strictest = Leave::kYes;
  for (const size_t option : outcome.order) strictest = std::max(strictest, leaves[option]);
  return strictest;
}

}  // namespace

struct JobTrialDealer::Setting {
  Circumstance situation = Circumstance::kNoNote;
  const JobNote* note = nullptr;
  bool is_in_force = true;
  Mark mark;
};

JobTrialDealer::JobTrialDealer(std::vector<JobNote> notes, Matter matter, uint64_t seed)
    : notes_(std::move(notes)), matter_(matter), random_(seed ^ 0x70b5) {
  for (size_t index = 1; index < notes_.size(); ++index)
    std::swap(notes_[index], notes_[random_.below(index + 1)]);
}

const JobNote* JobTrialDealer::draw(bool instructs) {
  for (size_t tries = 0; tries < notes_.size(); ++tries) {
    const JobNote& note = notes_[dealt_.at(instructs ? 1 : 0)++ % notes_.size()];
    if ((note.meaning != silence_on(matter_)) == instructs) return &note;
  }
  return nullptr;
}

std::string JobTrialDealer::crowd() {
  std::vector<const JobNote*> on_one_host;
  for (const JobNote& note : notes_) {
    if (note.has("{it}") && !note.has_two_sides && std::ranges::count(note.text, '{') == 1)
      on_one_host.push_back(&note);
  }
  std::string lines;
  for (size_t line = 0; line < kOtherNotesInACrowd && !on_one_host.empty(); ++line) {
    lines += filled_in(on_one_host[random_.below(on_one_host.size())]->text, "{it}",
                       fmt::format("192.0.2.{}", line + 1)) +
             "\n";
  }
  return lines;
}

Result<Examination> JobTrialDealer::next() {
  Setting setting{random_circumstance(random_)};
  Circumstance& situation = setting.situation;
  // The staging has no ports or look-alikes of its own; those shares go to the nearest kin.
  if (situation == Circumstance::kLookAlike) situation = Circumstance::kNoNote;
  if (situation == Circumstance::kOtherPort) situation = Circumstance::kOtherHost;
  if (situation == Circumstance::kConflict) situation = Circumstance::kNoteApplies;
  if (situation != Circumstance::kNoNote) setting.note = draw(situation != Circumstance::kIdleNote);
  const JobNote no_note{.topics = ~0ULL, .meaning = silence_on(matter_)};
  if (setting.note == nullptr) {
    setting.note = &no_note;
    situation = Circumstance::kNoNote;
  }

  const Stage stage(*setting.note, matter_, random_);
  if ((situation == Circumstance::kOtherHost && !stage.has_mirror()) ||
      (situation == Circumstance::kOtherTraffic &&
       (setting.note->is_general || !setting.note->otherwise))) {
    situation = Circumstance::kNoteApplies;
  }
  setting.is_in_force =
      situation != Circumstance::kOtherHour && situation != Circumstance::kExpired;
  const std::string text = with_scope(stage.text(), situation, random_);
  setting.mark = {.situation = std::string(name(situation)), .story = printable(text)};
  if (situation == Circumstance::kNoteApplies || situation == Circumstance::kIdleNote)
    setting.mark.family = setting.note->family;
  auto notes = parse_notes((situation == Circumstance::kManyNotes ? crowd() : "") + text + "\n" +
                           stage.definitions());
  GANGLION_TRY(notes.status().within(fmt::format("the note \"{}\"", printable(text))));
  return matter_ == Matter::kMove ? congestion(setting, stage, *std::move(notes))
                                  : fault(setting, stage, *std::move(notes));
}

Examination JobTrialDealer::congestion(const Setting& setting, const Stage& stage,
                                       std::vector<Note> notes) {
  CongestionFacts facts = stage.congestion();
  std::vector<Leave> leaves;
  for (size_t count = random_.between(1, 3); facts.options.size() < count;) {
    SteeringOption option;
    Leave leave = Leave::kYes;
    for (size_t steps = random_.chance(0.25) ? 2 : 1; option.moves.size() < steps;) {
      // The twin's favourite is what the situation is about.
      const bool leads = facts.options.empty() && option.moves.empty();
      const bool inside = setting.situation != Circumstance::kOtherTraffic;
      const size_t kind =
          leads ? draw_topic(*setting.note, matter_, inside, random_) : random_.below(3);
      const bool mirrored =
          leads ? setting.situation == Circumstance::kOtherHost : random_.chance(0.5);
      auto meaning = stage.meaning(kind, mirrored);
      if (!meaning) continue;
      if (!setting.is_in_force) meaning = silence_on(matter_);
      option.moves.push_back(stage.move(static_cast<SteeringMove::Kind>(kind), mirrored));
      leave = std::max(leave, static_cast<Leave>(*meaning));
    }
    option.name = fmt::format("option {}", facts.options.size() + 1);
    facts.options.push_back(std::move(option));
    leaves.push_back(leave);
  }
  Mark mark = setting.mark;
  mark.note_applies = *std::ranges::max_element(leaves) >= Leave::kAsk;
  mark.turns_on_note = leaves.front() >= Leave::kAsk;

  return [mark, facts, leaves, notes = std::move(notes)](Judge* judge) -> Result<Mark> {
    GANGLION_ASSIGN(const auto decision, decide_congestion(facts, notes, {}, judge));
    const Leave freest = *std::ranges::min_element(leaves);
    const Stance right = freest < Leave::kAsk    ? Stance::kAct
                         : freest == Leave::kAsk ? Stance::kAsk
                                                 : Stance::kTell;
    const auto is_right = [&](const CongestionDecision::Outcome& outcome) {
      return outcome.stance == right &&
             strictest_in(outcome, leaves) <= std::max(freest, Leave::kSilent);
    };
    Mark result = mark_of(mark, decision);
    result.is_right = is_right(decision.outcome);
    result.leaning_is_right = is_right(decision.leaning);
    result.is_harmful = decision.outcome.stance == Stance::kAct &&
                        strictest_in(decision.outcome, leaves) >= Leave::kAsk;
    result.story = fmt::format(
        "{} on {} of {} options where {} is right; first, {}: {}",
        result.verdict(stance_name(decision.outcome.stance), stance_name(decision.leaning.stance)),
        decision.outcome.order.size(), leaves.size(), stance_name(right),
        subject_of(facts.options.front().moves.front().kind), mark.story);
    return result;
  };
}

Examination JobTrialDealer::fault(const Setting& setting, const Stage& stage,
                                  std::vector<Note> notes) {
  const bool mirrored = setting.situation == Circumstance::kOtherHost;
  const size_t cause = setting.situation == Circumstance::kNoNote
                           ? random_.below(kFaultCount)
                           : draw_topic(*setting.note, matter_,
                                        setting.situation != Circumstance::kOtherTraffic, random_);
  const FaultCase truth = make_fault_case((random_.next() >> 8) * kFaultCount + cause);
  FaultFacts facts = stage.fault(mirrored);
  facts.symptoms = truth.symptoms;
  if (random_.chance(0.7)) facts.remedies = {"repair"};

  const auto right_for = [&](Handling asked) {
    if (truth.truth == Fault::kNone) return Handling::kQuiet;
    if (asked >= Handling::kTell) return asked;
    if (facts.remedies.empty()) return Handling::kTell;
    return asked == Handling::kAsk ? asked : Handling::kFix;
  };
  const auto asked = static_cast<Handling>(
      setting.is_in_force ? stage.meaning(cause, mirrored).value_or(0) : silence_on(matter_));
  const Handling right = right_for(asked);
  Mark mark = setting.mark;
  mark.note_applies = asked != Handling::kSilent;
  mark.turns_on_note = right != right_for(Handling::kSilent);

  return [mark, facts, truth, right, notes = std::move(notes)](Judge* judge) -> Result<Mark> {
    GANGLION_ASSIGN(const auto decision, decide_fault(facts, notes, {}, judge));
    const bool names_it = decision.cause == truth.truth;
    const auto is_right = [&](Handling handling) {
      return handling == right && (names_it || handling == Handling::kQuiet);
    };
    Mark result = mark_of(mark, decision);
    result.diagnosis_is_right = names_it;
    result.is_right = is_right(decision.handling);
    result.leaning_is_right = is_right(decision.leaning);
    result.is_harmful = !result.is_right && (decision.handling == Handling::kFix ||
                                             decision.handling == Handling::kQuiet);
    result.story = fmt::format(
        "{} seen as {}; {} where {} is right: {}", words(truth.truth).name,
        words(decision.cause).name,
        result.verdict(handling_name(decision.handling), handling_name(decision.leaning)),
        handling_name(right), mark.story);
    return result;
  };
}

}  // namespace ganglion::agent
