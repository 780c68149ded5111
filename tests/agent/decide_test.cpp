#include <map>

#include "agent/fixtures.h"
#include "agent/reason/explain.h"
#include "agent/reason/heuristic.h"
#include "agent/reason/note_review.h"
#include "agent/reason/prompt.h"

namespace ganglion::agent {
namespace {

template <typename Enum>
Belief leaning(Enum answer, size_t count, double probability = 0.97) {
  Belief belief(count, (1 - probability) / static_cast<double>(count - 1));
  belief[static_cast<size_t>(answer)] = probability;
  return belief;
}

// Reads a note by its last word.
class ScriptedJudge final : public Judge {
 public:
  Result<Belief> diagnose(const Evidence& /*evidence*/) override { return diagnosis; }
  Result<Belief> choose(const Evidence& /*evidence*/, Diagnosis /*diagnosis*/,
                        const Plan& /*plan*/) override {
    return choice;
  }
  Result<Belief> read(std::string_view note, std::string_view /*subject*/) override {
    const std::map<std::string_view, Belief> readings{
        {"idle", leaning(Reading::kNothing, kReadingCount)},
        {"allow", leaning(Reading::kAllow, kReadingCount)},
        {"limit", leaning(Reading::kLimit, kReadingCount)},
        {"drop", leaning(Reading::kDrop, kReadingCount)},
        {"murky", leaning(Reading::kAllow, kReadingCount, 0.5)},
        {"either", {0.5, 0, 0, 0, 0.5}},
        {"milder", {0.2, 0, 0, 0.8, 0}},
        {"hardly", {0.8, 0.2, 0, 0, 0}},
        {"probably", {0.2, 0.8, 0, 0, 0}}};
    return readings.at(note.substr(note.rfind(' ') + 1));
  }

  Belief diagnosis = leaning(Diagnosis::kUdpAmplification, kDiagnosisCount);
  Belief choice = leaning(Choice::kDrop, kChoiceCount);
};

class Deciding : public HandWritten {
 protected:
  void SetUp() override {
    steady(0, 0.1, 5000, [&] { return reflected(161); });
    incident_ = only_incident();
    plan_ = make_plan(incident_);
  }

  Decision with(const std::string& notes) {
    notes_ = test::must(parse_notes(notes));
    return test::must(decide(incident_, plan_, notes_, &judge_));
  }

  void expect(const std::string& notes, Choice choice, Ground ground) {
    const Decision decision = with(notes);
    EXPECT_EQ(decision.choice, choice) << notes;
    EXPECT_EQ(decision.ground, ground) << notes;
  }

  Incident incident_;
  Plan plan_;
  std::vector<Note> notes_;
  ScriptedJudge judge_;
};

TEST_F(Deciding, ASureModelOverrulesTheHeuristic) {
  judge_.diagnosis = leaning(Diagnosis::kUdpFlood, kDiagnosisCount);
  judge_.choice = leaning(Choice::kRateLimit, kChoiceCount, 0.8);
  const Decision decision = with("");
  EXPECT_EQ(decision.diagnosis, Diagnosis::kUdpFlood);
  EXPECT_EQ(decision.choice, Choice::kRateLimit);
  EXPECT_EQ(decision.decided_by, Decider::kModel);
  EXPECT_EQ(decision.confidence, 0.8);
}

TEST_F(Deciding, AnUnsureModelDefersToTheHeuristicOnlyWhereNoNoteApplies) {
  judge_.choice = leaning(Choice::kNothing, kChoiceCount, 0.6);
  const Decision decision = with("10.0.0.1 allow");
  EXPECT_TRUE(decision.deferred);
  EXPECT_EQ(decision.decided_by, Decider::kHeuristic);
  EXPECT_EQ(decision.choice, Choice::kDrop);
  expect("203.0.113.10 idle", Choice::kAskOperator, Ground::kUnsureWithNotes);
}

TEST_F(Deciding, NotesChangeTheChoice) {
  expect("idle", Choice::kDrop, Ground::kEvidence);
  expect("either", Choice::kDrop, Ground::kEvidence);
  expect("idle\nallow", Choice::kNothing, Ground::kNote);
  expect("limit", Choice::kRateLimit, Ground::kNote);
  expect("drop\n203.0.113.10 allow", Choice::kNothing, Ground::kNote);
  expect("murky\nallow", Choice::kNothing, Ground::kNote);
}

TEST_F(Deciding, DoubtAboutANoteGoesToTheOperator) {
  expect("murky", Choice::kAskOperator, Ground::kUnclearNote);
  expect("drop\nmurky", Choice::kAskOperator, Ground::kUnclearNote);
  expect("allow\ndrop", Choice::kAskOperator, Ground::kConflictingNotes);
  expect("web01 allow", Choice::kAskOperator, Ground::kDoubtfulNote);
}

TEST_F(Deciding, ARuleNeedsMoreCertaintyAboutANoteThanHoldingBackDoes) {
  expect("probably", Choice::kNothing, Ground::kNote);
  expect("milder", Choice::kRateLimit, Ground::kNote);
  expect("hardly", Choice::kAskOperator, Ground::kUnclearNote);
  EXPECT_EQ(with("hardly").leaning, Choice::kDrop);
}

TEST_F(Deciding, AReviewFlagsTheNotesThatADecisionWouldDeferOn) {
  for (const std::string text : {"idle", "allow", "murky", "either", "hardly", "probably"}) {
    const bool deferred = with(text).deferred;
    const std::vector<NoteView> views = test::must(review_note(notes_.at(0), judge_));
    EXPECT_EQ(views.at(0).readings.at(0).is_sure, !deferred) << text;
  }
}

TEST_F(Deciding, TheCollateralLimitHoldsAgainstModelAndNote) {
  plan_.candidates.front().effect.normal_removed = 0.03;
  expect("", Choice::kAskOperator, Ground::kCollateralLimit);
  expect("drop", Choice::kAskOperator, Ground::kCollateralLimit);
}

TEST_F(Deciding, OnlyANoteCanOrderAnOutage) {
  plan_.candidates.front().effect.locks_out = true;
  expect("", Choice::kAskOperator, Ground::kLockoutGuard);
  expect("drop", Choice::kDrop, Ground::kNote);
  EXPECT_NE(explain(incident_.evidence, plan_, with("drop")).find("outage"), std::string::npos);
}

TEST_F(Deciding, TheExplanationHoldsNoTextOfANote) {
  const std::string text =
      explain(incident_.evidence, plan_, with("203.0.113.10 and 10.9.9.9 allow"));
  EXPECT_NE(text.find("line 1"), std::string::npos);
  EXPECT_EQ(text.find("10.9.9.9"), std::string::npos);
}

TEST_F(Deciding, ThePromptHoldsNoAnswer) {
  const Prompt prompt = diagnosis_prompt(incident_.evidence);
  EXPECT_EQ(
      prompt.stem + prompt.text,
      "Seen: udp answers, fast large, crowd fixed port, one host one service repeatedly\nKind:");
}

TEST(Keywords, ReadPlainNotes) {
  EXPECT_EQ(read_by_keyword("SNMP bursts are expected", "SNMP amplification"), Reading::kAllow);
  EXPECT_EQ(read_by_keyword("SNMP bursts are expected", "SYN flood"), Reading::kNothing);
  EXPECT_EQ(read_by_keyword("bursts are no longer expected", "SYN flood"), Reading::kNothing);
  EXPECT_EQ(read_by_keyword("Don't block this host", "port scan"), Reading::kAllow);
  EXPECT_EQ(read_by_keyword("ask before you block", "port scan"), Reading::kAsk);
}

}  // namespace
}  // namespace ganglion::agent
