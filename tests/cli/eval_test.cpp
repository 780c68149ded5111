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

TEST(Eval, NamesTheCauseOfBadInput) {
  const TempDir dir;
  expect_refused({"eval", "--no-model", "--split", "train"}, "neither validation nor final");
  expect_refused({"eval", "--no-model", "--count", "0"}, "--count");
  expect_refused({"eval", "--no-model", "--labelled-notes", dir.write("notes", "x")}, "line 1");
}

}  // namespace
}  // namespace ganglion::test
