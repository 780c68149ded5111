#include "llm/draft/draft_budget.h"
#include "llm/draft/drafter.h"
#include "llm/generate.h"
#include "llm/grammar/constraint.h"
#include "llm/grammar/json_schema.h"
#include "tiny_model.h"

namespace ganglion::llm {
namespace {

using test::must;
using Tokens = std::vector<Token>;

TEST(Drafter, ContinuesTheLongestEarlierMatch) {
  Drafter drafter;
  EXPECT_EQ(drafter.draft(Tokens{1, 2, 3, 4, 5, 2, 3, 9, 1, 2, 3}, 2), (Tokens{4, 5}));
  EXPECT_EQ(drafter.draft(Tokens{7, 8}, 2), Tokens{});
  drafter.remember(Tokens{7, 8, 9});
  EXPECT_EQ(drafter.draft(Tokens{7, 8}, 2), Tokens{9});
  drafter.remember(Tokens(Drafter::kMaxRememberedTokens, 0));
  EXPECT_EQ(drafter.draft(Tokens{7, 8}, 2), Tokens{});
  EXPECT_EQ(drafter.forgotten(), 1);
}

// On a made-up clock, where a plain step takes 1 and each guess adds `cost`.
double time_a_token(double cost, bool guesses_right) {
  DraftBudget budget;
  double time = 0;
  size_t tokens = 0;
  while (tokens < 1000) {
    const size_t guessed = budget.tokens_to_guess();
    const double seconds = 1 + cost * static_cast<double>(guessed);
    budget.record(guessed, guesses_right ? guessed : 0, seconds);
    time += seconds;
    tokens += 1 + (guesses_right ? guessed : 0);
  }
  return time / static_cast<double>(tokens);
}

TEST(DraftBudget, LosesAtMostItsAllowanceAndGainsWhereItCan) {
  for (const double cost : {0.05, 0.2, 0.9}) EXPECT_LE(time_a_token(cost, false), 1.031) << cost;
  EXPECT_LT(time_a_token(0.2, true), 0.4);
}

TEST(Drafting, ChangesNoText) {
  const auto model = must(tiny_model().load());
  ThreadPool pool(1);
  const auto batcher = must(Batcher::create(model, pool, {}));
  Session smaller = must(Session::create(model, pool, {.context = 60}));
  Constraint list(
      must(grammar_of_schema(
          R"({"type": "array", "minItems": 8, "items": {"type": "string", "maxLength": 9}})")),
      model->tokenizer());
  for (Constraint* constraint : {static_cast<Constraint*>(nullptr), &list}) {
    size_t accepted = 0;
    for (const double temperature : {0.0, 0.7}) {
      const auto reply = [&](Drafter* drafter) {
        std::string all;
        accepted += must(generate(*batcher, random_tokens(5, 2),
                                  {150, {temperature}, constraint, drafter, 4},
                                  [&](std::string_view text) { return !(all += text).empty(); }))
                        .accepted;
        return all;
      };
      const std::string plain = reply(nullptr);
      Drafter drafter(&smaller);
      for (int round = 0; round < 3; ++round) EXPECT_EQ(reply(&drafter), plain);
    }
    EXPECT_GT(accepted, 0);
  }
}

TEST(Drafting, RefusesAModelWithOtherTokens) {
  Draft other = tiny_model();
  auto tokens = *other.metadata.find<std::vector<std::string>>("tokenizer.ggml.tokens");
  std::swap(tokens[65], tokens[66]);
  other.metadata.set("tokenizer.ggml.tokens", tokens);
  ThreadPool pool(1);
  Session smaller = must(Session::create(must(other.load()), pool));
  EXPECT_TRUE(test::fails_with(Drafter(&smaller).suits(*must(tiny_model().load())), "token 65"));
}

}  // namespace
}  // namespace ganglion::llm
