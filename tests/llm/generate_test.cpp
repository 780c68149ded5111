#include "llm/generate.h"

#include "llm/calibration.h"
#include "llm/text/utf8.h"
#include "tiny_model.h"

namespace ganglion::llm {
namespace {

using test::must;

std::vector<double> frequencies(const SamplerOptions& options) {
  const std::vector<float> logits{std::log(0.1F), std::log(0.6F), std::log(0.3F)};
  Sampler sampler(options);
  std::vector<double> shares(3);
  for (int draw = 0; draw < 5000; ++draw) shares[sampler.pick(logits)] += 1.0 / 5000;
  return shares;
}

TEST(Sampler, FollowsTheDistributionWithinItsCutOffs) {
  EXPECT_NEAR(frequencies({1, 0, 1})[0], 0.1, 0.02);
  EXPECT_NEAR(frequencies({0.5, 0, 1})[1], 0.36 / 0.46, 0.02);
  EXPECT_NEAR(frequencies({0})[1], 1, 1e-9);
  for (const SamplerOptions& cut : {SamplerOptions{1, 2, 1}, SamplerOptions{1, 0, 0.8}}) {
    EXPECT_EQ(frequencies(cut)[0], 0);
    EXPECT_NEAR(frequencies(cut)[2], 1.0 / 3, 0.02);
  }
  EXPECT_EQ(frequencies({1, 0, 1, 5}), frequencies({1, 0, 1, 5}));
  EXPECT_NE(frequencies({1, 0, 1, 5}), frequencies({1, 0, 1, 6}));
}

TEST(Calibration, AppliesTemperatureAndRemovesThePrior) {
  const std::vector<float> logits{1000 + std::log(9.0F), 1000};
  EXPECT_NEAR(calibrated_probabilities(logits)[0], 0.9, 1e-4);
  EXPECT_NEAR(calibrated_probabilities(logits, 2)[0], 0.75, 1e-4);
  EXPECT_NEAR(calibrated_probabilities(logits, 1, std::vector{std::log(81.0F), 0.0F})[0], 0.1,
              1e-4);
}

TEST(Utf8Stream, HoldsBackAnUnfinishedCharacterAndReplacesABrokenOne) {
  Utf8Stream stream;
  EXPECT_EQ(stream.push("a\xf0\x9f"), "a");
  EXPECT_EQ(stream.push("\x99"), "");
  EXPECT_EQ(stream.push("\x82z\xc3"), "\U0001F642z");
  EXPECT_EQ(stream.push("z\xe2"), "\uFFFDz");
  EXPECT_EQ(stream.finish(), "\uFFFD");
}

TEST(Generate, SaysWhyItStopped) {
  ThreadPool pool(1);
  Session session = must(Session::create(must(tiny_model().load()), pool, {.context = 10}));
  const std::vector<Token> prompt = random_tokens(4, 1);
  const auto keep_going = [](std::string_view text) { return valid_utf8(text) == text; };
  const Generation counted = must(generate(session, prompt, {3}, keep_going));
  EXPECT_EQ(counted.stop, StopReason::kMaxTokens);
  EXPECT_EQ(counted.tokens, 3);
  const Generation full = must(generate(session, prompt, {100}, keep_going));
  EXPECT_EQ(full.stop, StopReason::kContextFull);
  EXPECT_EQ(full.tokens, 7);
  EXPECT_EQ(must(generate(session, prompt, {100}, [](auto) { return false; })).stop,
            StopReason::kCancelled);

  Draft silent = tiny_model();
  silent.metadata.set("tokenizer.ggml.eos_token_id",
                      static_cast<uint32_t>(Sampler({}).pick(logits_of(session, prompt))));
  session = must(Session::create(must(silent.load()), pool));
  const Generation ended = must(generate(session, prompt, {100}, keep_going));
  EXPECT_EQ(ended.stop, StopReason::kEndOfText);
  EXPECT_EQ(ended.tokens, 0);
}

TEST(RealModel, AnswersAQuestion) {
  const char* path = std::getenv("GANGLION_TEST_MODEL");
  if (path == nullptr || *path == 0) {
    const char* ci = std::getenv("CI");
    ASSERT_FALSE(ci != nullptr && std::string(ci) == "true")
        << "GANGLION_TEST_MODEL must be set in CI";
    GTEST_SKIP() << "set GANGLION_TEST_MODEL to the GGUF file of SmolLM2-135M-Instruct";
  }
  const auto model = must(Model::load(path));
  const std::vector<Message> chat{{"system", "Be brief."},
                                  {"user", "What is the capital of France?"}};
  const auto prompt =
      model->tokenizer().encode_prompt(must(must(model->chat_template()).render(chat)));
  ThreadPool pool;
  Session session = must(Session::create(model, pool));
  std::string reply;
  must(generate(session, prompt, {8},
                [&](std::string_view text) { return !(reply += text).empty(); }));
  EXPECT_NE(reply.find("Paris"), std::string::npos) << reply;
}

}  // namespace
}  // namespace ganglion::llm
