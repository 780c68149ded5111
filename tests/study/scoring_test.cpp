#include "study/interval.h"
#include "study/quality.h"
#include "support/helpers.h"

namespace ganglion::study {
namespace {

TEST(StudyInterval, MatchesTheTablesOfStudentsT) {
  const std::vector<std::pair<size_t, double>> table{{1, 12.7062}, {2, 4.3027},  {3, 3.1824},
                                                     {10, 2.2281}, {29, 2.0452}, {999, 1.9623}};
  for (const auto& [freedom, t] : table) {
    // One value of n among zeros has a mean of 1 and a standard error of 1.
    std::vector<double> values(freedom + 1);
    values[0] = static_cast<double>(values.size());
    const Interval found = *mean_of(values);
    EXPECT_NEAR(*found.high, 1 + t, 1e-4) << freedom;
    EXPECT_NEAR(*found.low, 1 - t, 1e-4) << freedom;
  }
}

TEST(StudyInterval, NeedsTwoValuesAndTreatsRatiosEvenly) {
  EXPECT_FALSE(mean_of({}));
  EXPECT_FALSE(mean_of(std::vector{3.0})->low);
  const Interval ratio = *geometric_mean_of(std::vector{0.5, 2.0});
  EXPECT_NEAR(ratio.mean, 1, 1e-12);
  EXPECT_NEAR(*ratio.low * *ratio.high, 1, 1e-9);
}

TEST(StudyQuality, EchoingThePromptEarnsOnlyTheSubject) {
  for (size_t i = 0; i < scenarios().size(); ++i) {
    const Quality echo = judge(scenario_of(i), prompt_of(i));
    EXPECT_DOUBLE_EQ(echo.score, 1.0 / 3) << scenario_of(i).name;
    EXPECT_EQ(echo.invented_addresses, 0);
    EXPECT_EQ(judge(scenario_of(i), scenario_of(i).report).repeated_share, 1);
    EXPECT_EQ(judge(scenario_of(i), "").score, 0);
  }
}

TEST(StudyQuality, TellsAGoodAnswerFromNearMisses) {
  const Scenario& flood = scenario_of(0);
  const Quality good = judge(flood, "A SYN Flood is hitting 10.0.1.20. Enable SYN cookies.");
  EXPECT_EQ(good.score, 1);
  EXPECT_EQ(good.by_chance, 0);
  EXPECT_DOUBLE_EQ(good.repeated_share, 1.0 / 9);  // The address is four words of the report.
  const Quality wrong = judge(flood, "A dose of kudos for 10.0.1.200, 110.0.1.20 and 1.2.3.");
  EXPECT_EQ(wrong.score, 0);
  EXPECT_EQ(wrong.invented_addresses, 2);
  EXPECT_GT(judge(flood, "Block the DDoS, scan, and replace the cable.").by_chance, 0.2);
}

TEST(StudyQuality, SeesALoop) {
  std::string loop;
  for (int i = 0; i < 10; ++i) loop += "Check the log of the router. ";
  EXPECT_NEAR(judge(scenario_of(0), loop).repeated_share, 51.0 / 57, 1e-9);
}

}  // namespace
}  // namespace ganglion::study
