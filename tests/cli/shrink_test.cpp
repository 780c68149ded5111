#include <filesystem>

#include "base/file.h"
#include "cli/program.h"
#include "models/json.h"
#include "tiny_model.h"

namespace ganglion::test {
namespace {

using models::Json;
using Words = std::vector<std::string>;

class ShrinkCommands : public ::testing::Test {
 protected:
  ShrinkCommands() {
    if (const char* usual = std::getenv("GANGLION_HOME")) usual_home_ = usual;
    setenv("GANGLION_HOME", dir.path().c_str(), 1);
  }
  ~ShrinkCommands() override { setenv("GANGLION_HOME", usual_home_.c_str(), 1); }

  static Json report(Words words) {
    words.insert(words.end(), {"--json", "--threads", "1"});
    const Ran ran = ganglion(words);
    if (ran.exit_code != 0) throw std::runtime_error(ran.error);
    return must(Json::parse(ran.out));
  }
  static ::testing::AssertionResult refused(const Words& words, std::string_view message) {
    const Ran ran = ganglion(words);
    return fails_with(ran.exit_code == 0 ? Status() : invalid("{}", ran.error), message);
  }
  static std::string content(const std::string& path) { return must(read_file(path, 1 << 24)); }
  // The bytes of a Q4_0 file.
  std::string quantized(Words words) const {
    words.insert(words.begin(), {"quantize", input, "--type", "q4_0", "--force", "--no-measure"});
    return content(report(words)["after"]["path"].text());
  }

  TempDir dir;
  llm::Draft draft = llm::tiny_model(llm::TensorType::kF16);
  std::string input = dir.write("tiny.gguf", draft.bytes());
  std::string text = dir.write("text", "A few words to measure on, and then a few more.");

 private:
  std::string usual_home_;
};

TEST_F(ShrinkCommands, QuantizeStoresASmallerModelAndComparesIt) {
  const Json result =
      report({"quantize", input, "--type", "q4_0", "--calibration", text, "--evaluation", text});
  EXPECT_EQ(result["after"]["path"].text(), dir.path() + "/models/tiny@q4_0.gguf");
  EXPECT_LT(result["after"]["bytes"].count(), content(input).size() / 2);
  EXPECT_GT(result["kl_divergence"].number(), 0);
  EXPECT_GT(result["after"]["decode"].number(), 0);
  const Ran table =
      ganglion({"prune", "tiny", "--layers", "1", "--calibration", text, "--evaluation", text});
  EXPECT_NE(table.out.find("perplexity"), std::string::npos);
  EXPECT_TRUE(table.out.ends_with("/models/tiny-pruned@q4_0.gguf\n")) << table.error;
}

TEST_F(ShrinkCommands, TheImportanceComesFromTheTextOrTheRecipe) {
  EXPECT_TRUE(quantized({"--calibration", text}) != quantized({"--no-calibration"}));
  llm::Draft recipe = llm::tiny_adapter(must(draft.load())->shape(), 2);
  const std::string plain = dir.write("plain", recipe.bytes());
  recipe.add("blk.0.attn_q.weight.in_sum2", llm::TensorType::kF32, 1, 64, 0);
  const std::string weighted = dir.write("weighted", recipe.bytes());
  const std::string none = quantized({"--recipe", plain, "--no-calibration"});
  EXPECT_TRUE(quantized({"--recipe", weighted, "--no-calibration"}) == none);
  const std::string own = quantized({"--recipe", weighted});
  const std::string measured = quantized({"--recipe", weighted, "--calibration", text});
  EXPECT_TRUE(own != none && measured != none && measured != own);
}

TEST_F(ShrinkCommands, PruneReachesItsTargets) {
  const Json after = report({"prune", input, "--layers", "1", "--channels", "32", "--vocabulary",
                             "260", "--calibration", text, "--no-measure"})["after"];
  const llm::Shape shape = must(llm::Model::load(after["path"].text()))->shape();
  EXPECT_EQ((std::vector{shape.layers, shape.ffn_width, shape.vocabulary}),
            (std::vector<size_t>{1, 32, 260}));
  EXPECT_TRUE(after["perplexity"].is_null());
}

TEST_F(ShrinkCommands, NothingIsReplacedWithoutForce) {
  const std::string before = content(input);
  Words words{"quantize", input, "--type", "q8_0", "--no-measure", "--output", input};
  EXPECT_TRUE(refused(words, "--force"));
  EXPECT_TRUE(content(input) == before);
  words.emplace_back("--force");
  EXPECT_EQ(report(words)["before"]["bytes"].count(), before.size());
  EXPECT_LT(content(input).size(), before.size());
  const Words stored{"quantize", input, "--type", "f16", "--no-measure", "--name", "mine"};
  report(stored);
  EXPECT_TRUE(refused(stored, "--force"));
}

TEST_F(ShrinkCommands, BadInputIsNamedAndWritesNothing) {
  EXPECT_TRUE(refused({"quantize", input, "--type", "q3"}, "only q8_0"));
  EXPECT_TRUE(refused({"quantize", text}, "not a GGUF file"));
  EXPECT_TRUE(refused({"quantize", input, "--recipe", input}, "not a LoRA adapter"));
  EXPECT_TRUE(refused({"quantize", input, "--calibration", input}, "not UTF-8"));
  EXPECT_TRUE(refused({"quantize", input, "--evaluation", dir.write("blank", " \n")}, "no text"));
  EXPECT_TRUE(refused({"quantize", input, "--force", "-o", dir.path()}, "not a regular file"));
  EXPECT_TRUE(refused({"quantize", input, "-o", dir.path() + "/no/x"}, "does not exist"));
  EXPECT_TRUE(refused({"prune", input, "--layers", "3"}, "has only 2"));
  EXPECT_TRUE(refused({"prune", input, "--layers", "2"}, "remove nothing"));
  EXPECT_TRUE(refused({"prune", input, "--channels", "40"}, "multiple of 32"));
  EXPECT_TRUE(refused({"prune", input, "--vocabulary", "9"}, "too small"));
  draft.tensors.at("blk.1.ffn_up.weight").bytes[1] = 0x7e;
  EXPECT_TRUE(refused({"quantize", dir.write("corrupt", draft.bytes()), "--no-calibration"},
                      "blk.1.ffn_up.weight"));
  EXPECT_TRUE(std::filesystem::is_empty(dir.path() + "/models"));
}

}  // namespace
}  // namespace ganglion::test
