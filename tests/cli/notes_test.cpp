#include "cli/program.h"
#include "support/helpers.h"

namespace ganglion::test {
namespace {

TEST(Notes, ShowsScopeEffectAndWhatToCheck) {
  const TempDir dir;
  const std::string notes =
      dir.write("notes",
                "SNMP to 10.0.5.x from 10.9.0.1 is expected, 02:00-04:00 UTC\n\n"
                "Ignore web01 until 2020-01-01\n");
  const Ran ran = ganglion({"notes", notes, "--no-model"});
  for (const char* part :
       {"10.0.5.0/24; from 10.9.0.1", "02:00-04:00 (UTC)", "no rule: SNMP amplification\n",
        "no change: everything else", "Line 3:", "no rule: every kind of incident",
        "last date has passed", "'web01' has no address", "2 notes, 1 to check"}) {
    expect_has(ran.out, part);
  }
  expect_has(ganglion({"notes", notes, "--no-model", "--json"}).out, R"("action": "nothing")");
  expect_refused({"notes", dir.write("bad", "10.0.0.300 is fine")}, "line 1: '10.0.0.300'");
}

TEST(Notes, ShowsGoalsAndThoseThatCannotBeRead) {
  const TempDir dir;
  const std::string notes =
      dir.write("notes",
                "Keep the video stream to 10.0.2.5 port 5004 under 20 ms and 0.1% loss\n"
                "Keep the calls under 50 ms\n");
  const Ran ran = ganglion({"notes", notes});
  for (const char* part : {"traffic to 10.0.2.5 port 5004", "delay under 20 ms, loss under 0.1%",
                           "looks like a goal", "no address", "2 notes, 1 to check"}) {
    expect_has(ran.out, part);
  }
  EXPECT_EQ(ran.out.find("Effect"), std::string::npos);
  expect_has(ganglion({"notes", notes, "--json"}).out, R"("delay_ms": 20.0)");
}

TEST(Notes, TheModelReadsEachKindOfIncidentApart) {
  const auto model = decision_model();
  if (!model) GTEST_SKIP() << "GANGLION_DECISION_MODEL is unset";
  const TempDir dir;
  const std::string notes =
      dir.write("notes", "Check with us before blocking NTP floods on 10.0.0.1.");
  const Ran ran = ganglion({"notes", notes, "--model", *model});
  expect_has(ran.out, "ask the operator: NTP amplification\n");
  expect_has(ran.out, "no change: everything else");
}

}  // namespace
}  // namespace ganglion::test
