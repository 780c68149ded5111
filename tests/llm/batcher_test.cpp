#include <cmath>
#include <deque>

#include "llm/logits.h"
#include "tiny_model.h"

namespace ganglion::llm {
namespace {

using test::fails_with;
using test::must;
using Tokens = std::vector<Token>;

struct Answer {
  std::string text;
  std::optional<Outcome> outcome;
  uint64_t finished_in_step = 0;
  Batcher::Ticket ticket = 0;
};

// A Batcher, and the answers to the tasks that it was given.
struct Desk {
  Desk(const std::shared_ptr<const Model>& model, const SessionOptions& options, size_t threads = 1)
      : pool(threads), batcher(must(Batcher::create(model, pool, options))) {}

  Answer& add(Task task) {
    Answer& answer = answers.emplace_back();
    if (auto* generate = std::get_if<Generate>(&task.work))
      generate->emit = [&answer](std::string_view text) { return !(answer.text += text).empty(); };
    task.done = [this, &answer](Result<Outcome> outcome) {
      answer.outcome = must(std::move(outcome));
      answer.finished_in_step = batcher->counters().steps;
    };
    answer.ticket = must(batcher->add(std::move(task)));
    return answer;
  }
  void finish() const {
    for (int step = 0; batcher->unfinished() > 0; ++step) {
      ASSERT_LT(step, 10000);
      batcher->step();
    }
  }
  Answer& run(Task task) {
    Answer& answer = add(std::move(task));
    finish();
    return answer;
  }

  ThreadPool pool;
  std::unique_ptr<Batcher> batcher;
  std::deque<Answer> answers;
};

Task chat(Tokens prompt, size_t tokens, int priority = 0) {
  GenerateOptions options{tokens, {.temperature = 0.9, .seed = prompt.size()}};
  options.sampler.biases = {{kTinyEos, -100.0F}};
  return {std::move(prompt), Generate{options}, priority};
}

Tokens joined(Tokens start, const Tokens& rest) {
  start.insert(start.end(), rest.begin(), rest.end());
  return start;
}

std::vector<Task> varied_tasks() {
  const Tokens shared = random_tokens(70, 9);
  std::vector<Task> tasks;
  for (size_t i = 0; i < 20; ++i) {
    const Tokens prompt = joined(i % 3 == 0 ? Tokens() : shared, random_tokens(1 + 3 * i, i));
    tasks.push_back(chat(prompt, 30, i % 7 == 6));
    if (i % 4 == 1) tasks.back().work = Score{{3, 200, 7}};
    if (i % 8 == 2) tasks.back().work = Likelihood{prompt.size() / 2};
    if (i % 8 == 3) tasks.back().work = Embed{i == 3};
  }
  return tasks;
}

TEST(Batcher, ATaskGivesTheSameAloneInCompanyWarmAndWhenTheCacheIsTooSmall) {
  const auto model = must(tiny_model().load());
  const std::vector<Task> tasks = varied_tasks();
  Desk alone(model, {});
  for (const Task& task : tasks) {
    alone.batcher->forget_prefixes();
    EXPECT_EQ(alone.run(task).outcome->reused_tokens, 0);
  }
  for (const size_t cache : {4096, 192}) {
    Desk together(model, {.context = 192, .batch = 50, .cache_tokens = cache}, 2);
    for (const Task& task : tasks) {
      together.add(task);
      if (cache < 1000) together.batcher->step();
    }
    together.finish();
    for (size_t i = 0; i < tasks.size(); ++i) {
      EXPECT_EQ(together.answers[i].text, alone.answers[i].text) << i;
      EXPECT_EQ(together.answers[i].outcome->values, alone.answers[i].outcome->values) << i;
      EXPECT_NE(alone.answers[i].text.empty(), alone.answers[i].outcome->values.empty());
    }
    const Batcher::Counters counters = together.batcher->counters();
    EXPECT_EQ(counters.preemptions > 0, cache < 1000);
    EXPECT_GT(counters.reused_tokens, 300);
    EXPECT_TRUE(cache < 1000 || 2 * counters.steps < alone.batcher->counters().steps);
  }
}

TEST(Batcher, PromptsThatArriveTogetherComputeTheirCommonPrefixOnce) {
  Desk desk(must(tiny_model().load()), {.cache_tokens = 1024});
  for (const Token last : {1, 2, 3}) desk.add(chat(joined(random_tokens(150, 1), {last}), 1));
  desk.finish();
  EXPECT_EQ(desk.answers[2].outcome->reused_tokens, 150);
  EXPECT_EQ(desk.batcher->counters().computed_tokens, 153);
}

TEST(Batcher, AnUrgentTaskOvertakesAtTheNextStepEvenInAFullCache) {
  const auto model = must(tiny_model().load());
  Desk desk(model, {.batch = 16});
  const Answer& slow = desk.add(chat(random_tokens(240, 1), 10));
  for (int step = 0; step < 3; ++step) desk.batcher->step();
  const Answer& urgent = desk.add({random_tokens(12, 2), Score{{1}}, 5});
  desk.finish();
  EXPECT_EQ(urgent.finished_in_step, 4);
  EXPECT_EQ(desk.batcher->counters().preemptions, 1);
  EXPECT_EQ(desk.batcher->counters().computed_tokens, 240 + 9 + 12);
  EXPECT_EQ(slow.text, Desk(model, {}).run(chat(random_tokens(240, 1), 10)).text);
}

TEST(Batcher, ALongPromptHoldsUpNeitherDecodingNorAShortPrompt) {
  Desk desk(must(tiny_model().load()), {.batch = 32, .cache_tokens = 1024});
  const Answer& slow = desk.add(chat(random_tokens(250, 1), 1));
  const Answer& decoding = desk.add(chat(random_tokens(2, 2), 6));
  const Answer& brief = desk.add(chat(random_tokens(12, 3), 1));
  desk.finish();
  EXPECT_EQ(decoding.finished_in_step, 6);
  EXPECT_LE(brief.finished_in_step, 2);
  EXPECT_GT(slow.finished_in_step, 8);
}

TEST(Batcher, ACancelledTaskStopsInPrefillAndLeavesItsPrefix) {
  Desk desk(must(tiny_model().load()), {.batch = 50});
  const Answer& cancelled = desk.add(chat(random_tokens(200, 1), 5));
  desk.batcher->step();
  desk.batcher->cancel(cancelled.ticket);
  EXPECT_EQ(desk.batcher->unfinished(), 0);
  EXPECT_EQ(desk.run(chat(random_tokens(200, 1), 5)).outcome->reused_tokens, 50);
  EXPECT_FALSE(cancelled.outcome);
}

TEST(Batcher, ScoresAndLikelihoodsAreThoseOfASession) {
  const auto model = must(tiny_model().load());
  const Tokens prompt = random_tokens(40, 1);
  const std::vector<float> logits = logits_of(model, std::span(prompt).first(39));
  Desk desk(model, {});
  const std::vector<float>& rated = desk.run({prompt, Likelihood{1}}).outcome->values;
  ASSERT_EQ(rated.size(), 39);
  double total = 0;
  for (const float logit : logits) total += std::exp(logit);
  EXPECT_NEAR(rated.back(), logits[prompt[39]] - std::log(total), 1e-5);
  EXPECT_EQ(desk.run({random_tokens(39, 1), Score{{8}}}).outcome->values, std::vector{logits[8]});

  const auto embedding = [&](size_t length, bool is_mean) {
    return desk.run({random_tokens(length, 1), Embed{is_mean}}).outcome->values;
  };
  EXPECT_NEAR(embedding(2, true).at(63), (embedding(1, false)[63] + embedding(2, false)[63]) / 2,
              1e-6);
}

TEST(Batcher, RefusesABadTaskAndReportsCorruptWeights) {
  Draft draft = tiny_model(TensorType::kF32);
  std::fill_n(draft.tensors.at("output_norm.weight").bytes.begin(), 4, 0xff);
  ThreadPool pool(1);
  const auto batcher = must(Batcher::create(must(draft.load()), pool, {}));
  const auto refuses = [&](Task task, const char* cause) {
    EXPECT_TRUE(fails_with(batcher->add(std::move(task)).status(), cause));
  };
  refuses({}, "empty");
  refuses({random_tokens(257, 1)}, "holds 256");
  refuses({{1}, Score{{-1}}}, "token -1");
  refuses({{1}, Likelihood{0}}, "from token 0");
  refuses({{1}, Generate{{.sampler = {.repeat_penalty = 0}}}}, "repeat penalty");
  refuses({{1}, Generate{{.sampler = {.temperature = NAN}}}}, "beyond");
  EXPECT_TRUE(fails_with(generate(*batcher, Tokens{1}, {}, {}).status(), "corrupt"));
  for (size_t i = 0; i < Batcher::kMaxTasks; ++i) must(batcher->add({{1}}));
  refuses({{1}}, "already has");
}

// Past several segments of attention, where a few tokens spread over the threads.
TEST(LongContext, DependsOnNeitherBatchNorThreadsAndABytesCacheIsClose) {
  const Tokens prompt = random_tokens(530, 1);
  for (const std::string architecture : {"llama", "gemma2"}) {
    Draft draft = tiny_model(TensorType::kF16, architecture);
    draft.metadata.set(architecture + ".context_length", uint32_t{1024});
    const auto model = must(draft.load());
    std::vector<std::vector<float>> by_cache;
    for (const bool bytes : {false, true}) {
      const auto& expected =
          by_cache.emplace_back(logits_of(model, prompt, {.has_byte_cache = bytes}));
      EXPECT_EQ(logits_of(model, prompt, {.batch = 21, .has_byte_cache = bytes}, 3), expected);
    }
    EXPECT_NE(by_cache[0], by_cache[1]);
    EXPECT_LT(largest_difference(by_cache[0], by_cache[1]), 0.05);
  }
}

TEST(Shortlist, MakesTheLikeliestExactAndLeavesTheRestRough) {
  const auto model = must(tiny_model().load());
  const Tokens prompt = random_tokens(9, 1);
  const std::vector<float> exact = logits_of(model, prompt);
  const std::vector<float> rough = logits_of(model, prompt, {.uses_shortlist = true});
  Tokens best;
  find_likeliest(exact, 20, best);
  for (const Token token : best) EXPECT_EQ(rough[token], exact[token]);
  EXPECT_NE(rough, exact);
  EXPECT_LT(largest_difference(rough, exact), 0.6);
}

}  // namespace
}  // namespace ganglion::llm
