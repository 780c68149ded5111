#include <fstream>

#include "base/random.h"
#include "study/charts.h"
#include "study/reports.h"
#include "support/helpers.h"

namespace ganglion::study {
namespace {

using test::fails_with;
using test::must;

Trial timed(const char* target, size_t repetition, double seconds, double tokens = 180,
            double repeated = 0) {
  return {"qwen2.5:7b",
          target,
          {false, repetition},
          1,
          true,
          "An \"answer\"\n",
          {{figure::kSeconds, seconds},
           {figure::kTokens, tokens},
           {figure::kRepeated, repeated},
           {figure::kCpu, seconds}}};
}

Results results_of(const std::vector<Trial>& trials) {
  Records records;
  for (const Trial& trial : trials) records.add(trial);
  Results results{4, 0, 180, {{"qwen2.5:7b", "a"}, {"qwen2.5:7b", "b", true}}};
  results.fill(records);
  return results;
}

bool has(const std::string& text, std::string_view part) {
  return text.find(part) != std::string::npos;
}

TEST(StudyJournal, ResumesPastALineThatWasCutShort) {
  const test::TempDir dir;
  {
    Journal first = must(Journal::open(dir.path()));
    must(first.hold("tokens", "90"));
    must(first.hold("tokens", "180"));
    must(first.add(timed("a", 0, 1.5)));
    EXPECT_TRUE(fails_with(Journal::open(dir.path()).status(), "another experiment"));
  }
  std::ofstream(dir.path() + "/journal.jsonl", std::ios::app) << R"({"model": "qw)";
  {
    Journal second = must(Journal::open(dir.path()));
    EXPECT_TRUE(fails_with(second.hold("tokens", "90"), "tokens = 180, not 90"));
    must(second.add(timed("a", 1, 2.5)));
  }
  const Records records = must(Journal::open(dir.path())).records();
  EXPECT_EQ(records.find("qwen2.5:7b", "a", {false, 0})->json(), timed("a", 0, 1.5).json());
  EXPECT_EQ(records.find("qwen2.5:7b", "a", {false, 1})->sitting, 2);
  dir.write("journal.jsonl", timed("a", 0, 1).json() + "\n{}\n");
  EXPECT_TRUE(fails_with(Journal::open(dir.path()).status(), "line 2"));
}

TEST(StudyJournal, DamageIsRefusedOrReadsAsItIsWrittenBack) {
  Random random(9);
  size_t accepted = 0;
  for (int round = 0; round < 1000; ++round) {
    std::string line = timed("a", 3, 1.25).json();
    line[random.below(line.size())] = static_cast<char>(random.below(256));
    const auto records = Records::parse(line);
    if (!records.ok()) continue;
    ++accepted;
    const std::string written = records->trials.begin()->second.json();
    EXPECT_EQ(must(Records::parse(written)).trials.begin()->second.json(), written);
  }
  EXPECT_GT(accepted, 100);
  EXPECT_LT(accepted, 900);
}

TEST(StudyResults, CompareOnlyEqualAnswersOfOneSitting) {
  Trial later = timed("b", 3, 100);
  later.sitting = 2;
  const Results results =
      results_of({timed("a", 0, 1), timed("b", 0, 2), timed("a", 1, 1, 180, 0.9), timed("b", 1, 8),
                  timed("a", 2, 0.1, 20), timed("b", 2, 9), timed("a", 3, 1), later});
  const auto ratios = results.comparisons().at(0).ratios;
  EXPECT_EQ(ratios.at(figure::kSeconds).count, 2);
  EXPECT_DOUBLE_EQ(ratios.at(figure::kSeconds).mean, 0.25);
  EXPECT_DOUBLE_EQ(ratios.at(Comparison::kUnrepetitive).mean, 0.5);
  const std::string text = text_report(results);
  EXPECT_TRUE(has(text, "on a: 1 of 4 answers ended before 180 tokens")) << text;
  EXPECT_TRUE(has(text, "on a: 1 of 4 answers were mostly repetition")) << text;
}

TEST(StudyReports, NeverShowTheUnknownAsZeroOrThePublishedAsMeasured) {
  const Results results = results_of({timed("a", 0, 1), timed("b", 0, 2)});
  EXPECT_TRUE(has(json_report(results), R"("remote_cpu_seconds":null)"));
  EXPECT_TRUE(has(summary_csv(results), "\"b\",partial,remote_cpu_seconds,0,,,,\n"));
  EXPECT_FALSE(has(summary_csv(results), "BlueField"));
  EXPECT_EQ(interval_text(Interval{1, 0.001}, 2), "under 0.01");
  auto charts = charts_of(results);
  ASSERT_EQ(charts.size(), 4);
  EXPECT_TRUE(has(charts["cpu.svg"], "b, remote machine"));
  EXPECT_TRUE(has(charts["cpu.svg"], ">unknown<"));
  EXPECT_TRUE(has(charts["reasoning-time.svg"], "2.00 (n=1)"));
  EXPECT_TRUE(has(charts["reasoning-time.svg"], "published: BlueField-3"));
  EXPECT_FALSE(has(charts["reasoning-time.svg"], "BlueField-2"));
  EXPECT_TRUE(has(charts["reasoning-time.svg"], "not measured here"));
}

TEST(StudyReports, KeepNamesAndReasonsAsText) {
  const Results results{1, 0, 180, {{"=1+\"<b>", "a", false, "</text><script>\x1b"}}};
  EXPECT_TRUE(has(summary_csv(results), R"("'=1+""<b>","a",skipped)"));
  EXPECT_FALSE(has(text_report(results), "\x1b"));
  for (const auto& [name, svg] : charts_of(results)) {
    EXPECT_FALSE(has(svg, "<b>") || has(svg, "<script") || has(svg, "\x1b")) << name;
    EXPECT_TRUE(has(svg, "skipped: &lt;/text&gt;")) << name;
  }
}

}  // namespace
}  // namespace ganglion::study
