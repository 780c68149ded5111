#include "agent/reason/decide_congestion.h"

#include <map>
#include <numeric>

namespace ganglion::agent {
namespace {

// What notes and precedents make of one option.
struct Clearance {
  Leave leave = Leave::kYes;
  Leave leaning = Leave::kYes;
  Standing standing = Standing::kUntried;

  void tighten(Leave to, Leave leaning_to) {
    leave = std::max(leave, to);
    leaning = std::max(leaning, leaning_to);
  }
};

CongestionDecision::Outcome outcome_by(Leave Clearance::*leave,
                                       std::span<const Clearance> clearances) {
  std::vector<size_t> order(clearances.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](size_t a, size_t b) {
    return std::pair(clearances[a].standing, clearances[a].*leave) <
           std::pair(clearances[b].standing, clearances[b].*leave);
  });
  std::erase_if(order, [&](size_t index) { return clearances[index].*leave == Leave::kNever; });
  std::vector<size_t> free = order;
  std::erase_if(free, [&](size_t index) { return clearances[index].*leave == Leave::kAsk; });
  if (!free.empty()) return {Stance::kAct, std::move(free)};
  return {order.empty() ? Stance::kTell : Stance::kAsk, std::move(order)};
}

class CongestionHearing {
 public:
  CongestionHearing(const CongestionFacts& facts, std::span<const Note> notes,
                    std::span<const Precedent> precedents, Consultation& consultation)
      : facts_(facts), notes_(notes), precedents_(precedents), consultation_(consultation) {}

  Result<Clearance> clear(const SteeringOption& option) {
    Clearance clearance;
    for (const SteeringMove& move : option.moves) GANGLION_TRY(hear_notes(move, clearance));
    if (clearance.leave != Leave::kNever) GANGLION_TRY(hear_precedents(option.name, clearance));
    return clearance;
  }

 private:
  Result<Belief> read(const std::string& wording, SteeringMove::Kind kind) {
    Belief& belief = read_[{wording, kind}];
    if (belief.empty()) {
      GANGLION_ASSIGN(belief, consultation_.ask(Matter::kMove, wording, subject_of(kind)));
    }
    return belief;
  }

  Status hear_notes(const SteeringMove& move, Clearance& clearance) {
    constexpr std::array<std::string_view, 3> kDeeds{"prioritizing", "slowing", "rerouting"};
    bool is_invited = false;
    for (const ScopedNote& scoped : notes_on(scope_of(move, facts_), notes_)) {
      GANGLION_ASSIGN(Belief belief, read(scoped.wording, move.kind));
      const auto of = [&](Leave leave) -> double& { return belief[static_cast<size_t>(leave)]; };
      is_invited |= of(Leave::kYes) >= kMinConfidence && !scoped.in_doubt;
      of(Leave::kSilent) += std::exchange(of(Leave::kYes), 0);
      if (scoped.in_doubt) of(Leave::kAsk) += std::exchange(of(Leave::kNever), 0);
      const auto best = likeliest<Leave>(belief);
      consultation_.rely_on(best.probability);
      const bool is_free = best.value == Leave::kSilent;
      const bool is_sure =
          best.probability >= (is_free ? 1 - kMaxChanceOfDefiance : kMinConfidence);
      if (is_free && is_sure) continue;
      clearance.tighten(is_sure ? best.value : Leave::kAsk, is_free ? Leave::kYes : best.value);
      const std::string_view says = !is_sure || scoped.in_doubt ? "may be against"
                                    : best.value == Leave::kNever
                                        ? "forbids"
                                        : "wants the operator asked before";
      consultation_.explain(fmt::format("The note on line {} {} {} that traffic.",
                                        scoped.note->line, says, kDeeds.at(move.kind)),
                            scoped.note);
    }
    if (!is_invited) clearance.tighten(Leave::kSilent, Leave::kSilent);
    return {};
  }

  Status hear_precedents(const std::string& name, Clearance& clearance) {
    clearance.standing = standing_of(name, precedents_);
    if (clearance.standing >= Standing::kFailed) {
      clearance.tighten(Leave::kAsk, Leave::kAsk);
      consultation_.explain(fmt::format(
          "In a similar episode, {} {}.", name,
          clearance.standing == Standing::kFailed ? "did not help" : "was turned down"));
    }
    GANGLION_ASSIGN(const Belief readings,
                    read_feedback(precedents_, name, facts_.unix_ns, consultation_));
    if (readings.empty()) return {};
    const NoteOutcome outcome = outcome_of(readings, Choice::kDrop);
    consultation_.rely_on(outcome.probability);
    const Leave leaning = outcome.value == Choice::kDrop      ? Leave::kYes
                          : outcome.value == Choice::kNothing ? Leave::kNever
                                                              : Leave::kAsk;
    if (leaning == Leave::kYes && outcome.is_sure) return {};
    clearance.tighten(outcome.is_sure ? leaning : Leave::kAsk, leaning);
    consultation_.explain(
        fmt::format("What the operator wrote about a similar episode holds {} back.", name));
    return {};
  }

  const CongestionFacts& facts_;
  std::span<const Note> notes_;
  std::span<const Precedent> precedents_;
  Consultation& consultation_;
  std::map<std::pair<std::string, SteeringMove::Kind>, Belief> read_;  // Options share moves.
};

}  // namespace

std::string_view subject_of(SteeringMove::Kind kind) {
  constexpr std::array<std::string_view, 3> kSubjects{"prioritize this host", "slow this host",
                                                      "move this host onto this link"};
  return kSubjects.at(kind);
}

NoteScope scope_of(const SteeringMove& move, const CongestionFacts& facts) {
  const bool leaves = move.kind == SteeringMove::kReroute;
  return {move.traffic,
          leaves ? move.onto : facts.link,
          leaves ? facts.link : LinkScope(),
          facts.service,
          true,
          facts.unix_ns};
}

Result<CongestionDecision> decide_congestion(const CongestionFacts& facts,
                                             std::span<const Note> notes,
                                             std::span<const Precedent> precedents, Judge* model) {
  CongestionDecision decision;
  Consultation consultation(model, decision);
  CongestionHearing hearing(facts, notes, precedents, consultation);
  std::vector<Clearance> clearances;
  for (const SteeringOption& option : facts.options) {
    GANGLION_ASSIGN(const Clearance clearance, hearing.clear(option));
    clearances.push_back(clearance);
  }
  decision.outcome = outcome_by(&Clearance::leave, clearances);
  decision.leaning = outcome_by(&Clearance::leaning, clearances);
  decision.deferred = decision.outcome.stance != decision.leaning.stance;
  consultation.finish();
  return decision;
}

}  // namespace ganglion::agent
