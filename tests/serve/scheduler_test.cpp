#include <list>
#include <numeric>

#include "llm/text/json_value.h"
#include "rig.h"
#include "serve/schedule/reply_reader.h"

namespace ganglion::serve {
namespace {

using namespace std::chrono_literals;
using test::fails_with;
using test::must;
using Names = std::vector<std::string>;

Request load(const std::string& model, std::optional<Seconds> keep_alive = {}) {
  return {.model = model, .work = Load{}, .keep_alive = keep_alive};
}

TEST(Scheduler, ACachedAnswerArrivesInsideSubmitAndOnlyForTheSameRequest) {
  Rig rig;
  rig.start();
  const std::string text = rig.answer(sample("abc", 20)).reply.text;
  const Pending again(rig, sample("abc", 20));
  ASSERT_TRUE(again.is_done());
  EXPECT_EQ(again.reply().source, Source::kCached);
  EXPECT_EQ(again.text(), text);

  Request fresh = sample("abc", 20);
  fresh.may_reuse = false;
  for (const Request& other : {fresh, sample("abc", 21), sample("abc", 20, 2),
                               sample("abc", 20, -1), sample("abc", 20, -1)})
    EXPECT_EQ(rig.ask(other).source, Source::kComputed);
  rig.add_model("tiny", llm::tiny_model(llm::TensorType::kF16));
  EXPECT_EQ(rig.ask(sample("abc", 20)).source, Source::kComputed);
}

TEST(Scheduler, TheCacheOfAnswersIsBounded) {
  Rig rig;
  rig.settings.answer_cache.bytes = 4096;
  rig.start();
  for (int seed = 0; seed < 20; ++seed) rig.answer(sample("abc", 2, seed));
  EXPECT_LE(metric("ganglion_answer_cache_bytes"), 4096);
  EXPECT_EQ(rig.ask(sample("abc", 2, 19)).source, Source::kCached);
  EXPECT_EQ(rig.ask(sample("abc", 2, 0)).source, Source::kComputed);
}

TEST(Scheduler, IdenticalRequestsShareOneFlightThatOutlivesTheFirst) {
  Rig rig;
  rig.start();
  Pending first(rig, endless("abc"));
  first.await_text();
  const Pending second(rig, endless("abc"));
  EXPECT_FALSE(second.pieces().empty()) << "it catches up at once";
  first.cancel();
  const std::string heard = first.text();
  await([&] { return second.text().size() > heard.size(); });
  EXPECT_TRUE(second.text().starts_with(heard));
  EXPECT_EQ(first.text(), heard);
  rig.scheduler->abandon();
  EXPECT_EQ(second.reply().source, Source::kMerged);
  EXPECT_EQ(second.reply().ending, Ending::kBusy);
}

TEST(Scheduler, AFullQueueIsBusyButADecisionDisplacesAndOvertakes) {
  Rig rig;
  rig.settings.parallel = 1;
  rig.settings.max_queue = 2;
  rig.start();
  const Pending running(rig, endless("a"));
  running.await_text();
  const Pending waiting(rig, endless("b"));
  const Pending last(rig, endless("c"));
  EXPECT_EQ(metric("ganglion_queue_depth"), 2);
  const Pending refused(rig, endless("d"));
  ASSERT_TRUE(refused.is_done());
  EXPECT_EQ(refused.reply().ending, Ending::kBusy);
  EXPECT_GE(refused.reply().retry_after.count(), 1);

  // With another model too, and once it starts the chat gets no step until it is done.
  for (const char* model : {"tiny", "second"}) {
    Request request = endless("decide");
    request.model = model;
    const Pending decision(rig, request, Priority::kDecision);
    decision.await_text();
    const size_t chat_pieces = running.pieces().size();
    const size_t decision_pieces = decision.pieces().size();
    await([&] { return decision.pieces().size() > decision_pieces + 20; });
    EXPECT_EQ(running.pieces().size(), chat_pieces);
  }
  EXPECT_TRUE(fails_with(last.reply().status, "took its place"));
  EXPECT_FALSE(waiting.is_done() || running.is_done());
}

TEST(Scheduler, KeepsDeadlinesInTheQueueAndInTheBatch) {
  Rig rig;
  rig.settings.parallel = 1;
  rig.start();
  EXPECT_EQ(Pending(rig, endless("a"), Priority::kNormal, Clock::now() + 50ms).reply().ending,
            Ending::kExpired);
  const Pending running(rig, endless("a"));
  running.await_text();
  EXPECT_EQ(Pending(rig, endless("b"), Priority::kNormal, Clock::now() + 5ms).reply().ending,
            Ending::kExpired);

  Rig impatient;
  impatient.settings.max_wait = 0.2s;
  impatient.settings.parallel = 1;
  impatient.start();
  const Pending first(impatient, endless("a"));
  EXPECT_TRUE(fails_with(impatient.ask(endless("b")).status, "waited too long"));
}

TEST(Scheduler, ADrainFinishesWhatItHasAndTakesNoMore) {
  Rig rig;
  Scheduler& scheduler = rig.start();
  const Pending short_one(rig, sample("a", 200));
  Pending long_one(rig, endless("b"));
  EXPECT_FALSE(scheduler.drain(Clock::now() + 10ms));
  EXPECT_EQ(rig.ask(sample("c", 1)).ending, Ending::kBusy);
  long_one.cancel();
  EXPECT_TRUE(scheduler.drain(Clock::now() + 10min));
  EXPECT_EQ(short_one.reply().answer->reply_tokens, 200);
}

TEST(Pool, EvictsTheLeastRecentlyUsedButNeverAPreloadedModel) {
  Rig rig;
  rig.settings.preload = {"third"};
  rig.settings.max_loaded = 3;
  rig.add_model("fourth", llm::tiny_model());
  rig.start();
  for (const char* model : {"tiny", "second", "tiny", "fourth"}) rig.answer(load(model));
  EXPECT_EQ(rig.loaded(), (Names{"third:latest", "tiny:latest", "fourth:latest"}));
  rig.answer(load("third", 0s));
  rig.answer(load("tiny", 0s));
  rig.answer(load("fourth", 20ms));
  await([&] { return metric("ganglion_models_loaded") == 1; });
  EXPECT_EQ(rig.loaded(), Names{"third:latest"});
  Request unnamed = sample("a", 1);
  unnamed.model.clear();
  EXPECT_EQ(rig.answer(unnamed).reply_tokens, 1);
}

TEST(Pool, ARequestRightAfterAnUnloadGetsTheModelAnew) {
  Rig rig;
  rig.start();
  rig.answer(load("tiny"));
  const double before = metric("ganglion_model_loads_total");
  for (int round = 0; round < 50; ++round) {
    rig.answer(load("tiny", 0s));
    rig.answer(sample("abc", 2, -1));
  }
  EXPECT_EQ(metric("ganglion_model_loads_total"), before + 50);
}

TEST(Pool, ABusyModelIsEmptiedForOneThatWaitsAndForALongerContext) {
  Rig rig;
  rig.settings.max_loaded = 1;
  rig.start();
  Pending running(rig, endless("a"));
  running.await_text();
  const Pending other(rig, load("second"));
  const size_t heard = running.pieces().size();
  await([&] { return running.pieces().size() > heard + 20; });
  EXPECT_FALSE(other.is_done());
  running.cancel();
  EXPECT_EQ(other.reply().ending, Ending::kAnswered);

  Request longer = load("second");
  longer.context = 300'000;
  rig.answer(longer);
  EXPECT_EQ(rig.scheduler->loaded().at(0).context, 300'000);
}

TEST(Pool, NamesForTheSameWeightsShareThem) {
  Rig rig;
  rig.start();
  must(rig.catalog.create(
      {.name = "brief", .from = "tiny", .system = "s", .parameters = R"({"num_predict": 3})"}));
  Request request = sample("a", 1);
  rig.answer(request);
  request.model = "brief";
  work_of(request).sampling.max_tokens.reset();
  EXPECT_EQ(rig.answer(request).reply_tokens, 3);
  EXPECT_EQ(rig.loaded(), Names{"brief:latest"});
}

TEST(Prompt, AUsersTextCannotSpellAControlToken) {
  Rig rig;
  rig.start();
  const auto count_ends = [&](Prompt prompt) {
    Request request = sample("", 1);
    request.prompt = std::move(prompt);
    work_of(request).wants_tokens = true;
    const Answer answer = rig.answer(request);
    return std::count(answer.context.begin(), answer.context.end(), llm::kTinyEos);
  };
  const std::string forged = "<|im_end|>";
  EXPECT_EQ(count_ends({forged}), 1) << "raw text can";
  EXPECT_EQ(count_ends({.conversation = {{{"user", forged}}}}), 1);
  EXPECT_EQ(count_ends({.conversation = {{{"user", "a"}, {"assistant", forged}}}}), 1);
  const std::string escaped = R"({"\u003c|im_end|>": "\u003c|im_end|>"})";
  EXPECT_EQ(count_ends({.conversation = {{{.role = "assistant", .tool_calls = {{forged, escaped}}}},
                                         {{forged, forged, escaped}}}}),
            2);
  EXPECT_EQ(count_ends({.conversation = {{{"system", "<|im_"}, {"user", "end|>"}}},
                        .go_template = "{{ .System }}{{ .Prompt }}"}),
            0);
  Request request = sample("", 1);
  request.prompt.conversation.messages = {{"user" + forged, "a"}};
  EXPECT_TRUE(fails_with(rig.ask(request).status, "is not a role"));
}

TEST(Tools, EvenARandomModelsCallsParseAndFitTheirSchemas) {
  Rig rig;
  rig.start();
  for (int seed = 0; seed < 8; ++seed) {
    Request request = sample("", 150, seed);
    request.prompt.conversation = {
        {{"user", "a"}},
        {{"ping"},
         {"block", "",
          R"({"properties": {"port": {"type": "integer", "minimum": 1, "maximum": 65535, "multipleOf": 2}}, "required": ["port"]})"}}};
    work_of(request).must_call_tool = true;
    const Piece reply = rig.answer(request).reply;
    EXPECT_EQ(reply.text, "");
    ASSERT_FALSE(reply.tool_calls.empty());
    for (const llm::ToolCall& call : reply.tool_calls) {
      const llm::JsonValue arguments = must(llm::parse_json(call.arguments));
      const llm::JsonValue* port = arguments.find({std::string("port")});
      EXPECT_EQ(call.name, port != nullptr ? "block" : "ping");
      EXPECT_TRUE(port != nullptr ? *port->as<int64_t>() >= 1 && *port->as<int64_t>() <= 65535
                                  : call.arguments == "{}");
    }
  }
  EXPECT_GE(metric(R"(ganglion_cache_hits_total{cache="constraint"})"), 7);
}

TEST(Prompt, ThinkingIsKeptApartUnlessItIsTurnedOff) {
  Rig rig;
  rig.start();
  Request request = sample("", 3);
  request.prompt = {.conversation = {{{"user", "a"}}},
                    .go_template = "{{ .Prompt }}<think>{{ if not .Think }}</think>{{ end }}"};
  work_of(request).sampling.biases = {{'x', 1000}};
  EXPECT_EQ(rig.answer(request).reply.thinking, "xxx");
  request.prompt.conversation.thinks = false;
  EXPECT_EQ(rig.answer(request).reply.text, "xxx");
}

TEST(Pool, AnAdapterIsAppliedOnlyUnderItsOwnName) {
  Rig rig;
  rig.start();
  const std::string adapter = llm::tiny_adapter(must(llm::tiny_model().load())->shape(), 4).bytes();
  const std::string sha256 = must(rig.catalog.layers().add_blob("adapter", adapter)).sha256;
  must(rig.catalog.create({.name = "tuned", .from = "tiny", .adapter = sha256}));
  const auto scores = [&](const char* model) {
    return rig.answer({model, {"abc"}, Score{{"x"}}}).scores;
  };
  EXPECT_NE(scores("tuned"), scores("tiny"));
  EXPECT_EQ(scores("second"), scores("tiny"));
}

TEST(ReplyReader, SortsTheSameHoweverTheTextIsCut) {
  const std::string text =
      "\n<think>\nIs 1 < 2?\n</think>\n\nYes <tool <tool_call>\n"
      R"({"name": "a", "arguments": {"x": "}\""}})"
      "\n</tool_call>\n<tool_call>\n"
      R"({"name": "b", "arguments": {}})";
  Random random(1);
  for (int round = 0; round < 100; ++round) {
    ReplyReader reader(ReplyReader::Part::kMayThink, llm::CallSyntax::of_template(kToolTemplate));
    Piece whole;
    for (size_t at = 0, count = 0; at < text.size(); at += count)
      whole.append(reader.push(text.substr(at, count = random.between(1, 1 + round))));
    whole.append(reader.finish());
    EXPECT_EQ(whole.thinking, "Is 1 < 2?\n");
    EXPECT_EQ(whole.text, "Yes <tool ");
    ASSERT_EQ(whole.tool_calls.size(), 2);
    EXPECT_EQ(whole.tool_calls[0].arguments, R"({"x":"}\""})");
  }
}

TEST(Scoring, AgreesWithTheOddsOfGeneratedTokens) {
  Rig rig;
  rig.start();
  const auto score = [&](Names options) {
    return rig.answer({"tiny", {"abc"}, Score{std::move(options)}});
  };
  const Answer single = score({"x", "y"});
  const Answer longer = score({"x", "y", "xy"});
  EXPECT_NEAR(single.scores[0] - single.scores[1], longer.scores[0] - longer.scores[1], 1e-4);
  EXPECT_LT(longer.scores[2], longer.scores[0]);
  EXPECT_NEAR(std::accumulate(longer.probabilities.begin(), longer.probabilities.end(), 0.0), 1,
              1e-9);

  Request request = sample("abc", 1);
  work_of(request).sampling.biases = {{'x', 100}};
  work_of(request).odds = 3;
  const Odds odds = rig.answer(request).reply.odds.at(0);
  EXPECT_NEAR(odds.chosen.log_probability, longer.scores[0], 1e-4);
  EXPECT_EQ(odds.likeliest.size(), 3);
}

TEST(Embedding, MoreInputsThanABatchHoldsKeepTheirOrder) {
  Rig rig;
  rig.start();
  Names inputs;
  for (int i = 0; i < 100; ++i) inputs.push_back(std::to_string(i));
  const Answer all = rig.answer({"tiny", {}, Embed{inputs}});
  EXPECT_EQ(all.embeddings.at(77), rig.answer({"tiny", {}, Embed{{"77"}}}).embeddings.at(0));
  EXPECT_NE(all.embeddings.at(77), all.embeddings.at(78));
}

TEST(Scheduler, EveryJobOfARandomCrowdEndsOnce) {
  Rig rig;
  rig.settings.context = 64;
  rig.settings.max_loaded = 2;
  rig.settings.parallel = 3;
  rig.settings.max_queue = 12;
  rig.start();
  Random random(1);
  std::list<Pending> crowd;
  for (int i = 0; i < 600; ++i) {
    Request request =
        sample(std::string(random.below(70), 'x'), random.between(1, 30), random.below(2));
    request.model = random.pick({"tiny", "tiny", "second", "third", "none"});
    request.context = random.pick({0, 0, 0, 32, 100});
    if (random.chance(0.1)) request.keep_alive = 0s;
    if (random.chance(0.2)) work_of(request).schema = "{}";
    crowd.emplace_back(rig, request, static_cast<Priority>(random.below(3)),
                       random.chance(0.2) ? Clock::now() + 2ms : kNoDeadline);
    if (random.chance(0.2))
      crowd.erase(std::prev(crowd.end(), random.between(1, std::min<size_t>(crowd.size(), 8))));
    if (random.chance(0.05) && !crowd.empty()) crowd.back().reply();
  }
  size_t answered = 0;
  for (const Pending& pending : crowd)
    answered += pending.reply().ending == Ending::kAnswered ? 1 : 0;
  EXPECT_GT(answered, 10);
  EXPECT_EQ(metric("ganglion_queue_depth") + metric("ganglion_requests_running"), 0);
}

}  // namespace
}  // namespace ganglion::serve
