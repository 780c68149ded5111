#include "agent/defend/note_readings.h"

#include "agent/reason/heuristic.h"
#include "agent/reason/note_review.h"
#include "agent/steer/goal.h"

namespace ganglion::agent::defend {
namespace {

Belief no_idea() {
  Belief belief(kReadingCount, 1.0 / kReadingCount);
  return belief;
}

// Takes down what a review of a note asks.
struct QuestionTaker final : Judge {
  Result<Belief> diagnose(const Evidence& /*evidence*/) override { return Belief(); }
  Result<Belief> choose(const Evidence& /*evidence*/, Diagnosis /*diagnosis*/,
                        const Plan& /*plan*/) override {
    return Belief();
  }
  Result<Belief> read(std::string_view note, std::string_view subject) override {
    questions.emplace_back(note, subject);
    return no_idea();
  }

  std::vector<std::pair<std::string, std::string>> questions;
};

bool keywords_follow(std::string_view note) {
  static const std::vector<std::string> kSubjects = common_subjects();
  return std::any_of(kSubjects.begin(), kSubjects.end(), [&](const std::string& subject) {
    return read_by_keyword(note, subject) != Reading::kNothing;
  });
}

}  // namespace

Status NoteReadings::load(std::span<const Note> notes) {
  QuestionTaker taker;
  for (const Note& note : notes) {
    if (!is_only_a_goal(note)) GANGLION_TRY(review_note(note, taker).status());
  }
  std::map<Question, Belief> kept;
  unread_.clear();
  for (Question& question : taker.questions) {
    if (auto known = readings_.extract(question)) kept.insert(std::move(known));
    if (!kept.contains(question)) unread_.push_back(std::move(question));
  }
  std::reverse(unread_.begin(), unread_.end());
  readings_ = std::move(kept);
  return {};
}

Status NoteReadings::read_next(Judge& model) {
  if (unread_.empty()) return {};
  const Question& question = unread_.back();
  if (!readings_.contains(question)) {
    GANGLION_ASSIGN(Belief belief, model.read(question.first, question.second));
    readings_[question] = std::move(belief);
  }
  unread_.pop_back();
  return {};
}

Result<Belief> NoteReadings::diagnose(const Evidence& evidence) {
  return HeuristicJudge().diagnose(evidence);
}

Result<Belief> NoteReadings::choose(const Evidence& evidence, Diagnosis diagnosis,
                                    const Plan& plan) {
  return HeuristicJudge().choose(evidence, diagnosis, plan);
}

Result<Belief> NoteReadings::read(std::string_view note, std::string_view subject) {
  const auto known = readings_.find(Question(note, subject));
  if (known != readings_.end()) return known->second;
  const bool is_followed =
      trusts_keywords_ &&
      (keywords_follow(note) || read_by_keyword(note, subject) != Reading::kNothing);
  return is_followed ? HeuristicJudge().read(note, subject) : no_idea();
}

}  // namespace ganglion::agent::defend
