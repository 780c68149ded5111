#include "agent/reason/ruling.h"

#include "agent/reason/heuristic.h"
#include "agent/reason/training_case.h"

namespace ganglion::agent {
namespace {

constexpr size_t kMostCasesKept = 16;

}  // namespace

std::string_view name(Decider decider) {
  return decider == Decider::kModel ? "model" : "heuristic";
}

Consultation::Consultation(Judge* model, Ruling& ruling)
    : model_(model), ruling_(ruling), tokens_before_(model != nullptr ? model->tokens() : 0) {}

Result<Belief> Consultation::ask(Matter matter, std::string_view words, std::string_view subject) {
  if (model_ != nullptr) {
    GANGLION_ASSIGN(Belief belief, model_->consult(matter, words, subject));
    if (!belief.empty()) {
      ruling_.decided_by = Decider::kModel;
      const auto best = likeliest<size_t>(belief);
      if (best.probability >= kMinConfidence && cases_++ < kMostCasesKept) {
        const Answered answered{name(matter), consulting_prompt(matter, words, subject),
                                best.value};
        ruling_.training_case += case_line(name(matter), {&answered, 1});
      }
      return belief;
    }
    is_untuned_ |= matter != Matter::kCause;
  }
  return HeuristicJudge().consult(matter, words, subject);
}

void Consultation::rely_on(double probability) {
  if (ruling_.decided_by == Decider::kModel)
    ruling_.confidence = std::min(ruling_.confidence.value_or(1), probability);
}

void Consultation::explain(const std::string& sentence, const Note* note) {
  if (note != nullptr && std::count(ruling_.notes.begin(), ruling_.notes.end(), note) == 0)
    ruling_.notes.push_back(note);
  if (ruling_.explanation.find(sentence) != std::string::npos) return;
  ruling_.explanation += (ruling_.explanation.empty() ? "" : " ") + sentence;
}

void Consultation::finish() {
  if (is_untuned_) explain("The model was not tuned for this question, so keywords were matched.");
  ruling_.milliseconds = stopwatch_.seconds() * 1000;
  if (model_ != nullptr) ruling_.tokens = model_->tokens() - tokens_before_;
}

}  // namespace ganglion::agent
