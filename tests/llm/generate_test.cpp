#include "llm/generate.h"

#include <numeric>

#include "llm/calibration.h"
#include "llm/grammar/constraint.h"
#include "llm/grammar/json_schema.h"
#include "llm/logits.h"
#include "llm/text/stop_filter.h"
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
  for (const SamplerOptions& cut :
       {SamplerOptions{1, 2, 1}, SamplerOptions{1, 0, 0.8}, SamplerOptions{1, 0, 1, 0, 0.2}}) {
    EXPECT_EQ(frequencies(cut)[0], 0);
    EXPECT_NEAR(frequencies(cut)[2], 1.0 / 3, 0.02);
  }
  EXPECT_EQ(frequencies({1, 0, 1, 5}), frequencies({1, 0, 1, 5}));
  EXPECT_NE(frequencies({1, 0, 1, 5}), frequencies({1, 0, 1, 6}));
}

TEST(Sampler, PenalisesRecentTokensAlsoAmongCandidates) {
  const std::vector<float> logits{2, 1.5F, 1};
  const std::vector<Token> history{1, 0, 0, 2};
  const auto pick = [&](const SamplerOptions& options) {
    return Sampler(options).pick(logits, history);
  };
  EXPECT_EQ(pick({.frequency_penalty = 0.6}), 1);
  EXPECT_EQ(pick({.presence_penalty = 0.6}), 0);
  EXPECT_EQ(pick({.presence_penalty = 0.6, .penalty_window = 3}), 1);
  EXPECT_EQ(pick({.repeat_penalty = 1.5, .penalty_window = 3}), 1);
  EXPECT_EQ(pick({.biases = {{2, 1.1F}, {-1, 9.0F}, {3, 9.0F}}}), 2);
  EXPECT_EQ(Sampler({.presence_penalty = 1}).pick(logits, history, std::vector{2, 7, 9}), 7);
}

TEST(Logits, TheLikeliestAreThoseOfAStableSort) {
  Random random(1);
  std::vector<float> logits(1000);
  for (float& logit : logits) logit = static_cast<float>(random.below(300));
  std::vector<Token> sorted(logits.size());
  std::iota(sorted.begin(), sorted.end(), 0);
  std::stable_sort(sorted.begin(), sorted.end(),
                   [&](Token a, Token b) { return logits[a] > logits[b]; });
  EXPECT_EQ(likeliest(logits), sorted[0]);
  for (const size_t count : {0, 1, 40, 1000}) {
    std::vector<Token> found;
    find_likeliest(logits, count, found);
    EXPECT_EQ(found, std::vector(sorted.begin(), sorted.begin() + count));
  }
}

TEST(StopFilter, CutsAtTheSamePlaceHoweverTheTextArrives) {
  Random random(2);
  const std::vector<std::string> stops{"", "abab", "bac", "cc"};
  for (int round = 0; round < 500; ++round) {
    std::string text;
    while (text.size() < 12) text += random.pick({'a', 'b', 'c', 'd'});
    std::string expected;
    const auto has_stop = [&](const std::string& stop) {
      return !stop.empty() && expected.ends_with(stop);
    };
    auto found = stops.end();
    for (size_t at = 0; at < text.size() && found == stops.end(); ++at) {
      expected += text[at];
      found = std::find_if(stops.begin(), stops.end(), has_stop);
    }
    if (found != stops.end()) expected.resize(expected.size() - found->size());
    StopFilter filter(stops);
    std::string shown;
    for (size_t at = 0, size = 0; at < text.size(); at += size)
      shown += filter.push(text.substr(at, size = random.between(1, 6)));
    EXPECT_EQ(shown + filter.finish(), expected) << text;
    EXPECT_EQ(filter.has_stopped(), found != stops.end());
  }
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
  const auto model = must(tiny_model().load());
  auto batcher = must(Batcher::create(model, pool, {.context = 10}));
  const std::vector<Token> prompt = random_tokens(4, 1);
  const auto keep_going = [](std::string_view text) { return valid_utf8(text) == text; };
  const Generation counted = must(generate(*batcher, prompt, {3}, keep_going));
  EXPECT_EQ(counted.stop, StopReason::kMaxTokens);
  EXPECT_EQ(counted.tokens, 3);
  const Generation full = must(generate(*batcher, prompt, {100}, keep_going));
  EXPECT_EQ(full.stop, StopReason::kContextFull);
  EXPECT_EQ(full.tokens, 7);
  EXPECT_EQ(must(generate(*batcher, prompt, {100}, [](auto) { return false; })).stop,
            StopReason::kCancelled);

  Draft silent = tiny_model();
  silent.metadata.set("tokenizer.ggml.eos_token_id",
                      static_cast<uint32_t>(Sampler({}).pick(logits_of(model, prompt))));
  batcher = must(Batcher::create(must(silent.load()), pool, {}));
  const Generation ended = must(generate(*batcher, prompt, {100}, keep_going));
  EXPECT_EQ(ended.stop, StopReason::kEndOfText);
  EXPECT_EQ(ended.tokens, 0);
}

// A model that says "abc" for ever.
class Parrot : public ::testing::Test {
 protected:
  static constexpr Token kAbc = 258;

  Generation say(GenerateOptions options) {
    options.sampler.biases = {{kAbc, 50.0F}};
    reply_.clear();
    return must(generate(*batcher_, std::vector{1}, options,
                         [&](std::string_view text) { return !(reply_ += text).empty(); }));
  }

  ThreadPool pool_{1};
  std::shared_ptr<const Model> model_ = must(tiny_model().load());
  std::unique_ptr<Batcher> batcher_ = must(Batcher::create(model_, pool_, {}));
  std::string reply_;
};

TEST_F(Parrot, StopsAtTextThatSpansTokensAndShowsWhatOnlyLookedLikeIt) {
  EXPECT_EQ(say({.max_tokens = 5, .stops = {"cabca"}}).stop, StopReason::kStopText);
  EXPECT_EQ(reply_, "ab");
  EXPECT_EQ(say({.max_tokens = 2, .stops = {"cabca"}}).stop, StopReason::kMaxTokens);
  EXPECT_EQ(reply_, "abcabc");
}

TEST_F(Parrot, IsConstrainedFromItsTriggerOn) {
  Constraint constraint(must(grammar_of_schema(R"({"const": [7]})")), model_->tokenizer());
  EXPECT_EQ(say({.constraint = &constraint, .trigger = "cab"}).stop, StopReason::kEndOfText);
  EXPECT_EQ(reply_, "abcab[7]");
  EXPECT_EQ(say({.max_tokens = 4, .constraint = &constraint, .trigger = "cab"}).stop,
            StopReason::kMaxTokens);
  EXPECT_EQ(reply_, "abc");
  say({.max_tokens = 3, .constraint = &constraint, .trigger = "x"});
  EXPECT_EQ(reply_, "abcabcabc");
}

TEST_F(Parrot, ReportsTheModelsOwnOdds) {
  std::vector<TokenOdds> seen;
  say({.max_tokens = 2,
       .see_odds = [&](const TokenOdds& odds) { seen.push_back(odds); },
       .alternatives = 3});
  ASSERT_EQ(seen.size(), 2);
  const std::vector<float> logits = logits_of(model_, std::vector{1, kAbc});
  EXPECT_EQ(seen[1].log_probability, logits[kAbc] - log_sum_exp(logits));
  ASSERT_EQ(seen[1].likeliest.size(), 3);
  EXPECT_EQ(seen[1].likeliest[0].first, likeliest(logits));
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
  const auto batcher = must(Batcher::create(model, pool, {}));
  std::string reply;
  must(generate(*batcher, prompt, {8},
                [&](std::string_view text) { return !(reply += text).empty(); }));
  EXPECT_NE(reply.find("Paris"), std::string::npos) << reply;
}

}  // namespace
}  // namespace ganglion::llm
