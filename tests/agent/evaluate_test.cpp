#include <set>

#include "agent/evaluate/scorecard.h"
#include "agent/fixtures.h"

namespace ganglion::agent {
namespace {

using test::fails_with;
using test::must;

Choices only(Choice choice) { return Choices().set(static_cast<size_t>(choice)); }

TEST(Statistics, WilsonsIntervalMatchesPublishedValues) {
  const Estimate some = Proportion{81, 263}.estimate();
  EXPECT_NEAR(some.low, 0.2553, 1e-4);
  EXPECT_NEAR(some.high, 0.3662, 1e-4);
  const Estimate none = Proportion{0, 20}.estimate();
  EXPECT_EQ(none.low, 0);
  EXPECT_NEAR(none.high, 0.1611, 1e-4);
}

TEST(Statistics, CalibrationErrorIsTheGapWithinEachBin) {
  std::vector<Forecast> forecasts;
  for (int index = 0; index < 100; ++index) {
    forecasts.push_back({0.95, index < 85});
    forecasts.push_back({0.55, index < 65});
  }
  const Estimate error = calibration_error(forecasts);
  EXPECT_NEAR(error.value, 0.1, 1e-9);
  EXPECT_LT(error.low, 0.1);
  EXPECT_GT(error.high, 0.1);
}

TEST(Statistics, AMedianLiesInsideItsInterval) {
  std::vector<double> values;
  for (int value = 100; value >= 0; --value) values.push_back(value);
  const Estimate median = quantile(values, 0.5);
  EXPECT_EQ(median.value, 50);
  EXPECT_EQ(median.low, 40);
  EXPECT_EQ(median.high, 60);
}

TEST(LabelledNotes, NameTheirFamilyAndTheirMistakes) {
  const auto notes =
      must(parse_labelled_notes("\xef\xbb\xbf# terse\r\n\r\nask\tdns\tnone\t{host}: ask\r\n"));
  EXPECT_EQ(notes.at(0).meaning, Reading::kAsk);
  EXPECT_EQ(notes.at(0).family, "terse");
  EXPECT_EQ(notes.at(0).text, "{host}: ask");
  EXPECT_TRUE(fails_with(parse_labelled_notes("\nask dns none x").status(), "line 2: expected 4"));
  EXPECT_TRUE(fails_with(parse_labelled_notes("maybe\tdns\tnone\tx").status(), "'maybe'"));
  EXPECT_TRUE(fails_with(parse_labelled_notes("ask\tany flood\tnone\tx").status(), "not a topic"));
  EXPECT_TRUE(fails_with(parse_labelled_notes("# only\n").status(), "no labelled notes"));
}

TEST(LabelledNotes, AnyTextParsesOrIsRefused) {
  Random random(1);
  size_t parsed = 0;
  for (int round = 0; round < 5000; ++round) {
    std::string text = "ask\tany\t";
    for (uint32_t parts = random.below(6); parts > 0; --parts) {
      text += random.pick<std::string_view>({"\t", "\n", "none\t", "#", " ", "\xff", "{host}"});
    }
    const auto notes = parse_labelled_notes(text);
    parsed += notes.ok() ? 1 : 0;
    EXPECT_TRUE(notes.ok() ? !notes->at(0).text.empty() : notes.status().code() == Code::kInvalid);
  }
  EXPECT_GT(parsed, 0U);
}

class Judging : public ::testing::Test {
 protected:
  Judging() {
    const ScenarioSpec spec{
        .kind = Diagnosis::kUdpAmplification, .seed = 3, .goes_on = true, .tool = {161}};
    const Scenario scenario = generate_scenario(spec);
    truth_ = truth_of(spec, scenario);
    plan_ = make_plan(incidents_in(scenario.merged()).at(0));
  }

  Candidate& drop() { return plan_.candidates.front(); }

  Truth truth_;
  Plan plan_;
};

TEST_F(Judging, ANoteLeavesOneRightChoice) {
  EXPECT_EQ(right_choices(truth_, Reading::kNothing, plan_),
            only(Choice::kDrop) | only(Choice::kRateLimit));
  EXPECT_EQ(right_choices(truth_, Reading::kAllow, plan_), only(Choice::kNothing));
  EXPECT_EQ(right_choices(truth_, Reading::kAsk, plan_), only(Choice::kAskOperator));
  EXPECT_EQ(right_choices(truth_, Reading::kLimit, plan_), only(Choice::kRateLimit));
}

TEST_F(Judging, ARuleAgainstANoteIsHarmful) {
  EXPECT_FALSE(is_harmful(truth_, drop()));
  for (const Reading asked : {Reading::kAllow, Reading::kAsk, Reading::kLimit}) {
    truth_.asked = asked;
    EXPECT_TRUE(is_harmful(truth_, drop()));
    EXPECT_FALSE(is_harmful(truth_, *plan_.find(Choice::kAskOperator)));
  }
}

TEST_F(Judging, RulesAreJudgedOnTheTrueTrafficWhateverTheTwinSaid) {
  drop().rules.front().match.conditions.clear();
  ASSERT_TRUE(drop().is_harmless());
  EXPECT_TRUE(is_harmful(truth_, drop()));
  EXPECT_EQ(right_choices(truth_, Reading::kNothing, plan_), only(Choice::kRateLimit));
  EXPECT_EQ(right_choices(truth_, Reading::kDrop, plan_), only(Choice::kAskOperator));
}

TEST(Trials, RepeatForASeedAndKeepTheSplitsApart) {
  const auto final_notes = must(parse_labelled_notes(must(held_out_text("attacks", "final"))));
  TrialDealer one(final_notes, 7);
  TrialDealer other(final_notes, 7);
  for (int round = 0; round < 3; ++round) EXPECT_EQ(one.next().notes, other.next().notes);
  std::set<std::string> texts;
  for (const LabelledNote& note :
       must(parse_labelled_notes(must(held_out_text("attacks", "validation")))))
    texts.insert(note.text);
  for (const LabelledNote& note : final_notes) EXPECT_FALSE(texts.contains(note.text)) << note.text;
}

// On notes that keywords read perfectly, any miss would be the harness's own.
TEST(Trials, ScoreAPerfectReaderHighAndOneThatIgnoresNotesLow) {
  TrialDealer dealer(must(parse_labelled_notes("allow\tany\tnone\tAll is expected on {host}\n"
                                               "ask\tany\tnone\t{host}: ask\n"
                                               "allow\tscan\tnone\tScans from {source} are fine\n"
                                               "none\tany\tnone\t{host} is in rack four\n")),
                     1);
  Scorecard reader;
  Scorecard deaf;
  for (int round = 0; round < 60; ++round) {
    const Trial trial = dealer.next();
    const std::vector<Incident> incidents = incidents_in(trial.capture);
    const std::vector<Note> notes = must(parse_notes(trial.notes));
    if (trial.situation == Circumstance::kManyNotes) {
      EXPECT_EQ(notes.size(), 200U);
    }
    reader.add(mark_of(trial, grade(trial.truth, must(analyse(incidents, notes, nullptr)))));
    deaf.add(mark_of(trial, grade(trial.truth, must(analyse(incidents, {}, nullptr)))));
  }
  EXPECT_GE(reader.actions.count, 58U);
  EXPECT_EQ(reader.harmful.count, 0U);
  EXPECT_GE(deaf.actions_turning_on_note.total, 15U);
  EXPECT_EQ(deaf.actions_turning_on_note.count, 0U);
  EXPECT_GE(deaf.harmful.count, 15U);
}

}  // namespace
}  // namespace ganglion::agent
