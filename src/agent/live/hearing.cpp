#include "agent/live/hearing.h"

#include <functional>

#include "agent/defend/note_readings.h"
#include "agent/reason/decide.h"
#include "agent/reason/heuristic.h"

namespace ganglion::agent::live {
namespace {

size_t top_of(const Belief& belief) { return likeliest<size_t>(belief).value; }

bool is_sure(const Belief& belief) {
  return !belief.empty() && likeliest<size_t>(belief).probability >= kMinConfidence;
}

bool withholds_rule(Matter matter, const Belief& belief) {
  if (matter == Matter::kMove) return likeliest<Leave>(belief).value >= Leave::kAsk;
  if (matter == Matter::kFault) {
    const Handling handling = likeliest<Handling>(belief).value;
    return handling == Handling::kAsk || handling == Handling::kTell;
  }
  const Reading reading = likeliest<Reading>(belief).value;
  return reading == Reading::kAllow || reading == Reading::kAsk;
}

// With no local model, keywords are the second reader. Where the two differ, nobody is sure.
bool reading_counts(Matter matter, const Counsel::Answer& answer, const Belief& by_keyword) {
  const bool withholds = withholds_rule(matter, answer.belief);
  if (!answer.own.empty()) return withholds && !is_sure(answer.own);
  if (!is_sure(by_keyword)) return withholds;
  const size_t silence = matter == Matter::kMove ? static_cast<size_t>(Leave::kSilent) : 0;
  return top_of(by_keyword) == top_of(answer.belief) ||
         (withholds && top_of(by_keyword) == silence);
}

}  // namespace

class Hearing::Asker final : public PromptJudge {
 public:
  using Vet = std::function<bool(const Counsel::Answer&)>;

  explicit Asker(Hearing& hearing, Vet counts = {})
      : hearing_(hearing), counts_(std::move(counts)) {}

  Result<Belief> answer(const Prompt& prompt) override {
    Testimony& testimony = hearing_.testimony_;
    Result<Counsel::Answer> given = hearing_.counsel_->ask(prompt);
    if (!given.ok()) {
      testimony.failure = given.status().message();
      return given.status();
    }
    if (given->belief.empty()) return Belief();
    ++(given->is_cached ? testimony.cached : testimony.computed);
    if (given->remote.empty()) return std::move(given->belief);
    if (!counts_ || counts_(*given)) {
      testimony.remotes.insert(given->remote);
      return std::move(given->belief);
    }
    if (!given->own.empty()) return std::move(given->own);
    return Belief(given->belief.size(), 1.0 / static_cast<double>(given->belief.size()));
  }

 private:
  Hearing& hearing_;
  Vet counts_;
};

Result<Belief> Hearing::diagnose(const Evidence& evidence) {
  const auto is_suspected_here = [&](const Counsel::Answer& answer) {
    const size_t kind = top_of(answer.belief);
    return !site_has_notes_ || kind == static_cast<size_t>(diagnose_by_rule(evidence)) ||
           (!answer.own.empty() && kind == top_of(answer.own));
  };
  return Asker(*this, is_suspected_here).diagnose(evidence);
}

Result<Belief> Hearing::choose(const Evidence& evidence, Diagnosis diagnosis, const Plan& plan) {
  return Asker(*this).choose(evidence, diagnosis, plan);
}

Result<Belief> Hearing::read(std::string_view note, std::string_view subject) {
  const auto counts = [&](const Counsel::Answer& answer) {
    const Result<Belief> by_keyword = defend::NoteReadings().read(note, subject);
    return by_keyword.ok() && reading_counts(Matter::kNote, answer, *by_keyword);
  };
  return Asker(*this, counts).read(note, subject);
}

Result<Belief> Hearing::consult(Matter matter, std::string_view words, std::string_view subject) {
  const auto counts = [&](const Counsel::Answer& answer) {
    if (!reads_an_operator(matter)) return true;
    const Result<Belief> by_keyword = HeuristicJudge().consult(matter, words, subject);
    return by_keyword.ok() && reading_counts(matter, answer, *by_keyword);
  };
  return Asker(*this, counts).consult(matter, words, subject);
}

}  // namespace ganglion::agent::live
