#include "cli/program.h"
#include "support/helpers.h"

namespace ganglion::test {
namespace {

TEST(Eval, ReportsTheHeuristicWithIntervalsAndSaysWhoLabelled) {
  const Ran ran = ganglion({"eval", "--no-model", "--count", "12", "--json"});
  for (const char* part : {R"("heuristic")", R"("action_right")", R"("cases": 12)", R"("low")",
                           R"("calibration_error": null)", "model-labelled"}) {
    expect_has(ran.out, part);
  }
  EXPECT_EQ(ran.out.find(R"("model")"), std::string::npos);
}

TEST(Eval, ScoresAModelBesideTheHeuristicOnASitesOwnNotes) {
  const auto model = decision_model();
  if (!model) GTEST_SKIP() << "GANGLION_DECISION_MODEL is unset";
  const TempDir dir;
  const std::string notes =
      dir.write("notes", "# mine\ndrop\tany\tnone\tAll is expected on {host}.\n");
  const Ran ran =
      ganglion({"eval", "--model", *model, "--labelled-notes", notes, "--count", "4", "--misses"});
  for (const char* part : {"heuristic", "  mine", "Misses of the model", "nothing (0."})
    expect_has(ran.out, part);
}

TEST(Eval, ScoresTheOtherJobsOnBothSplits) {
  for (const char* job : {"congestion", "faults", "episodes"}) {
    for (const char* split : {"validation", "final"}) {
      const Ran ran = ganglion(
          {"eval", "--no-model", "--job", job, "--split", split, "--count", "3", "--json"});
      for (const char* part : {job, R"("harmful")", R"("cases": 3)"}) expect_has(ran.out, part);
    }
  }
}

TEST(Cases, AreWrittenFromASitesOwnNotes) {
  const TempDir dir;
  const std::string notes = dir.write("notes", "quiet\tflap\tnone\t{link} may flap\n");
  expect_has(ganglion({"cases", "--job", "faults", "--labelled-notes", notes}).out,
             "Note: this link may flap");
  expect_refused({"cases", "--job", "congestion", "--labelled-notes", notes}, "line 1: 'quiet'");
  expect_refused({"cases", "--job", "faults"}, "needs --labelled-notes");
}

TEST(Eval, NamesTheCauseOfBadInput) {
  const TempDir dir;
  expect_refused({"eval", "--no-model", "--split", "train"}, "neither validation nor final");
  expect_refused({"eval", "--no-model", "--job", "weather"}, "not one of attacks");
  expect_refused({"eval", "--no-model", "--count", "0"}, "--count");
  expect_refused({"eval", "--no-model", "--labelled-notes", dir.write("notes", "x")}, "line 1");
}

}  // namespace
}  // namespace ganglion::test
