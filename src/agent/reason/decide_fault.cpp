#include "agent/reason/decide_fault.h"

#include "base/text.h"

namespace ganglion::agent {
namespace {

class FaultHearing {
 public:
  FaultHearing(const FaultFacts& facts, FaultDecision& decision, Consultation& consultation)
      : facts_(facts), decision_(decision), consultation_(consultation) {
    settle(Handling::kSilent, Handling::kSilent);
  }

  Status rank_causes() {
    decision_.causes = rank_by_rule(facts_.symptoms);
    if (likeliest<Fault>(decision_.causes).probability < kClearCause) {
      GANGLION_ASSIGN(Belief causes,
                      consultation_.ask(Matter::kCause, symptom_words(facts_.symptoms), {}));
      if (!causes.empty()) {
        const double probability = likeliest<Fault>(causes).probability;
        consultation_.rely_on(probability);
        if (probability >= kMinConfidence) decision_.causes = std::move(causes);
      }
    }
    decision_.cause = likeliest<Fault>(decision_.causes).value;
    return {};
  }

  // Notes that point at this host or link overrule those for the whole site.
  Status hear_notes(std::span<const Note> notes) {
    const std::vector<ScopedNote> relevant = notes_on(scope_of(facts_), notes);
    for (const bool specific : {true, false}) {
      for (const ScopedNote& scoped : relevant) {
        if (scoped.is_specific == specific) GANGLION_TRY(hear(scoped));
      }
      if (!decision_.notes.empty()) break;
    }
    return {};
  }

  // Precedents can only hold a fix back.
  Status hear_precedents(std::span<const Precedent> precedents) {
    if (decision_.handling != Handling::kFix) return {};
    if (std::all_of(facts_.remedies.begin(), facts_.remedies.end(), [&](const std::string& remedy) {
          return standing_of(remedy, precedents) >= Standing::kFailed;
        })) {
      settle(Handling::kAsk, Handling::kAsk);
      consultation_.explain("In a similar episode, the fix did not help or was turned down.");
    }
    if (!decision_.notes.empty()) return {};
    GANGLION_ASSIGN(const Belief readings,
                    read_feedback(precedents, {}, facts_.unix_ns, consultation_));
    if (readings.empty()) return {};
    const NoteOutcome outcome = outcome_of(readings, Choice::kDrop);
    consultation_.rely_on(outcome.probability);
    const Handling leaning = outcome.value == Choice::kDrop      ? decision_.handling
                             : outcome.value == Choice::kNothing ? Handling::kTell
                                                                 : Handling::kAsk;
    if (leaning == decision_.handling && outcome.is_sure) return {};
    settle(outcome.is_sure ? leaning : Handling::kAsk, leaning);
    consultation_.explain("What the operator wrote about a similar episode holds the fix back.");
    return {};
  }

 private:
  Handling possible(Handling wish) const {
    if (wish >= Handling::kTell) return wish;
    if (facts_.remedies.empty()) return Handling::kTell;
    return wish == Handling::kAsk ? wish : Handling::kFix;
  }

  void settle(Handling handling, Handling leaning) {
    decision_.handling = possible(handling);
    decision_.leaning = possible(leaning);
    decision_.deferred = decision_.handling != decision_.leaning;
  }

  Status hear(const ScopedNote& scoped) {
    constexpr std::array<std::string_view, kHandlingCount> kSays{
        "", "asks for a fix", "wants the operator asked first", "wants it only reported",
        "says that this is expected"};
    GANGLION_ASSIGN(const Belief readings, consultation_.ask(Matter::kFault, scoped.wording,
                                                             words(decision_.cause).subject));
    Belief outcomes(kHandlingCount);
    for (size_t index = 0; index < kHandlingCount; ++index) {
      const auto reading = static_cast<Handling>(index);
      const bool is_doubted = scoped.in_doubt && reading > Handling::kFix;
      outcomes[static_cast<size_t>(possible(is_doubted ? Handling::kAsk : reading))] +=
          readings[index];
    }
    const auto best = likeliest<Handling>(outcomes);
    consultation_.rely_on(best.probability);
    const bool is_bold = best.value == Handling::kFix || best.value == Handling::kQuiet;
    const bool is_sure = best.probability >= (is_bold ? 1 - kMaxChanceOfDefiance : kMinConfidence);
    const Handling reading = likeliest<Handling>(readings).value;
    const bool is_idle = best.value == possible(Handling::kSilent) &&
                         (reading == Handling::kSilent || scoped.in_doubt);
    if (is_sure && is_idle) return {};

    const Handling handling = possible(is_sure ? best.value : Handling::kAsk);
    if (decision_.notes.empty()) {
      settle(handling, best.value);
    } else if (handling != decision_.handling) {
      settle(Handling::kAsk,
             is_idle || best.value == decision_.leaning ? decision_.leaning : Handling::kAsk);
    }
    consultation_.explain(fmt::format("The note on line {} {}.", scoped.note->line,
                                      is_sure && !scoped.in_doubt && reading != Handling::kSilent
                                          ? kSays.at(static_cast<size_t>(reading))
                                          : "may be about this"),
                          scoped.note);
    return {};
  }

  const FaultFacts& facts_;
  FaultDecision& decision_;
  Consultation& consultation_;
};

}  // namespace

std::string symptom_words(Symptoms symptoms) { return joined(symptoms.names(), ", "); }

NoteScope scope_of(const FaultFacts& facts) {
  return {.traffic = facts.traffic, .link = facts.link, .unix_ns = facts.unix_ns};
}

Result<FaultDecision> decide_fault(const FaultFacts& facts, std::span<const Note> notes,
                                   std::span<const Precedent> precedents, Judge* model) {
  FaultDecision decision;
  Consultation consultation(model, decision);
  FaultHearing hearing(facts, decision, consultation);
  GANGLION_TRY(hearing.rank_causes());
  if (decision.cause == Fault::kNone) {
    decision.handling = decision.leaning = Handling::kQuiet;
  } else {
    GANGLION_TRY(hearing.hear_notes(notes));
    GANGLION_TRY(hearing.hear_precedents(precedents));
  }
  consultation.finish();
  return decision;
}

}  // namespace ganglion::agent
