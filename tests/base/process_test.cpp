#include "base/process.h"

#include <sys/wait.h>

#include <thread>

#include "support/helpers.h"

namespace ganglion {
namespace {

TEST(Process, PassesInputAndArgumentsAsTheyAre) {
  EXPECT_EQ(test::must(run_tool({"cat"}, "one\ntwo")), "one\ntwo");
  EXPECT_EQ(test::must(run_tool({"printf", "%s", "$HOME; *"})), "$HOME; *");
}

TEST(Process, SaysWhyAProgramFailed) {
  EXPECT_EQ(run_tool({"/no/such/program"}).status().code(), Code::kNotFound);
  EXPECT_TRUE(test::fails_with(run_tool({"sh", "-c", "echo a >&2; echo b >&2; exit 3"}).status(),
                               "sh failed: b"));
  EXPECT_TRUE(
      test::fails_with(run_tool({"sleep", "60"}, "", Seconds(0.05)).status(), "took more than"));
}

TEST(Process, AChildEndsWithTheThreadThatStartedIt) {
  pid_t child = 0;
  std::thread([&] { child = test::must(spawn({"sleep", "60"}, -1, -1)); }).join();
  int status = 0;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_TRUE(WIFSIGNALED(status));
}

}  // namespace
}  // namespace ganglion
