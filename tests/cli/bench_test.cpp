#include "cli/program.h"
#include "models/json.h"
#include "tiny_model.h"

namespace ganglion::test {
namespace {

class BenchCommands : public ::testing::Test {
 protected:
  static models::Json figures(std::vector<std::string> words) {
    words.insert(words.begin(), "bench");
    words.insert(words.end(), {"--json", "--threads", "1"});
    const Ran ran = ganglion(words);
    if (ran.exit_code != 0) throw std::runtime_error(ran.error);
    return must(models::Json::parse(ran.out));
  }

  TempDir dir;
  std::string bytes = llm::tiny_model().bytes();
  std::string model = dir.write("tiny.gguf", bytes);
};

TEST_F(BenchCommands, EngineRunsWhatWasAskedAndNamesItsKernels) {
  const models::Json report = figures({"engine", model, "--prefill", "24", "--decode", "5",
                                       "--rounds", "1", "--kernels", "reference"});
  ASSERT_EQ(report["engines"].elements().size(), 1);
  const models::Json ours = report["engines"].elements().front();
  EXPECT_EQ(ours["name"].text(), "ganglion (reference)");
  EXPECT_EQ(ours["prompt_tokens"].count(), 24);
  EXPECT_EQ(ours["decode_tokens"].count(), 5);
  EXPECT_GT(ours["decode"]["median"].number().value_or(0), 0);
  EXPECT_EQ(report["file_bytes"].count(), bytes.size());
}

TEST_F(BenchCommands, ShortcutsAreEachComparedWithTheExactModel) {
  const std::string text = dir.write("text", "A few words to measure on, and then a few more.");
  const auto shortcuts = figures({"shortcuts", model, "--text", text})["shortcuts"].elements();
  ASSERT_EQ(shortcuts.size(), 2);
  for (const models::Json& each : shortcuts) {
    const size_t tokens = each["tokens"].count().value_or(0);
    EXPECT_GT(tokens, 20);
    EXPECT_LT(each["other_top_token"].count().value_or(tokens), tokens / 4) << each["name"].text();
  }
}

TEST_F(BenchCommands, RefuseWhatTheyCannotMeasure) {
  expect_refused({"bench", "engine", model, "--prefill", "1000000"}, "context holds only");
  expect_refused({"bench", "engine", model, "--kernels", "sse"}, "sse");
  expect_refused(
      {"bench", "engine", model, "--prefill", "8", "--decode", "2", "--llama-bench", "/bin/true"},
      "is not a llama-bench");
  expect_refused({"bench", "make-model", "gpt:7b", dir.path() + "/new.gguf"}, "gpt:7b");
}

}  // namespace
}  // namespace ganglion::test
