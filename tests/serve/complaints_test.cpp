// What the users of other servers have reported of them, one test each. The comparison across
// instruction sets needs a process for each, so it is in tests/clients.

#include <sched.h>

#include <list>

#include "base/memory.h"
#include "llm/text/json_value.h"
#include "llm/text/utf8.h"
#include "models/store.h"
#include "rig.h"

namespace ganglion::serve {
namespace {

using test::fails_with;
using test::must;

constexpr const char* kEndlessChat =
    R"({"model": "tiny", "messages": [{"role": "user", "content": "a"}], "stream": true, "logit_bias": {"263": -100}})";

TEST(Complaint, ALongPromptIsRefusedOrTheAnswerSaysWhatWasDropped) {
  Rig rig;
  rig.settings.context = 64;
  rig.listen();
  const std::string text(100, 'x');
  const auto call = [&](const std::string& route, const std::string& members) {
    return Client(rig).call("POST /api/" + route,
                            R"({"model": "tiny", "stream": false, )" + members + "}");
  };
  const Response refused = call("generate", R"("raw": true, "prompt": ")" + text + '"');
  EXPECT_EQ(refused.status, 400);
  EXPECT_TRUE(holds(refused.body, "the prompt has 100 tokens"));
  EXPECT_TRUE(
      holds(call("generate", R"("raw": true, "truncate": true, "prompt": ")" + text + '"').body,
            R"("dropped_tokens":44)"));
  EXPECT_TRUE(holds(call("embed", R"("input": ")" + text + '"').body, R"("dropped_tokens":36)"));
  const std::string chat =
      R"("messages": [{"role": "user", "content": ")" + text +
      R"("}, {"role": "assistant", "content": "a"}, {"role": "user", "content": "b"}])";
  EXPECT_TRUE(holds(call("chat", chat).body, R"("dropped_messages":2)"));
  EXPECT_EQ(call("chat", chat + R"(, "truncate": false)").status, 400);
}

TEST(Complaint, ThreadsFollowAffinity) {
  cpu_set_t allowed;
  sched_getaffinity(0, sizeof allowed, &allowed);
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
  Rig rig;
  rig.settings.threads = 0;
  rig.start();
  sched_setaffinity(0, sizeof allowed, &allowed);
  EXPECT_EQ(metric("ganglion_inference_threads"), 1);
}

TEST(Complaint, ThePageCacheIsNotCountedAsUsed) {
  const test::TempDir mount;
  must(models::make_folder(mount.path() + "/a/b"));
  must(models::make_folder(mount.path() + "/memory/c"));
  mount.write("a/memory.max", "1000\n");
  mount.write("a/memory.stat", "inactive_anon 7\nanon 100\nfile 850\nshmem 50\n");
  mount.write("a/b/memory.max", "max\n");
  mount.write("memory/c/memory.limit_in_bytes", "500\n");
  mount.write("memory/c/memory.stat", "total_cache 400\ntotal_rss 20\n");
  EXPECT_EQ(cgroup_memory_room("0::/a/b\n", mount.path()), 850);
  EXPECT_EQ(cgroup_memory_room("3:cpu:/a\n4:memory:/c\n", mount.path()), 480);
  EXPECT_EQ(cgroup_memory_room("0::/\n", mount.path()), std::nullopt);
}

TEST(Complaint, OneBudgetCoversTheCachesAndIsCheckedBeforeLoading) {
  Rig rig;
  rig.settings.answer_cache.bytes = 0;
  rig.start();
  rig.answer(sample("a", 1));
  const uint64_t needed = rig.scheduler->loaded().at(0).bytes;
  EXPECT_GT(needed, rig.settings.context * 2 * 32 * 4) << "the keys and values of a full context";

  rig.settings.memory_budget.bytes = needed * 3 / 2;
  rig.start();
  Request second = sample("a", 1);
  second.model = "second";
  rig.answer(sample("a", 1));
  rig.answer(second);
  EXPECT_EQ(rig.loaded(), std::vector<std::string>{"second:latest"});
  const double loads = metric("ganglion_model_loads_total");
  second.context = 1 << 20;
  EXPECT_TRUE(fails_with(rig.ask(second).status, "the memory budget has room for"));
  EXPECT_EQ(metric("ganglion_model_loads_total"), loads);
  EXPECT_EQ(rig.loaded().size(), 1) << "nothing is evicted for a model that cannot fit";
}

TEST(Complaint, JsonModeCannotPadAndIsClosedWithinItsBudget) {
  Rig rig;
  rig.start();
  for (int budget = 2; budget < 40; budget += 3) {
    Request request = sample("a", budget, budget);
    work_of(request).schema = R"({"type": "object"})";
    work_of(request).sampling.biases = {{'\n', 100}, {' ', 50}};
    work_of(request).sampling.stops = {"}"};
    const Answer answer = rig.answer(request);
    EXPECT_TRUE(llm::parse_json(answer.reply.text).ok()) << answer.reply.text;
    EXPECT_EQ(answer.reply.text.find('\n'), std::string::npos);
    EXPECT_LE(answer.reply_tokens, budget);
  }
}

TEST(Complaint, AStreamAlwaysHasAFinalRecord) {
  Rig rig;
  rig.listen();
  const std::string repeats =
      R"({"model": "tiny", "prompt": "a", "options": {"temperature": 0, "repeat_penalty": 1e-3}})";
  Client native(rig);
  Client openai(rig);
  native.send_request("POST /api/generate", repeats);
  openai.send_request("POST /v1/chat/completions", kEndlessChat);
  ASSERT_TRUE(native.await_text(R"("done":false)") && openai.await_text("delta"));
  rig.scheduler->abandon();
  EXPECT_TRUE(native.receive().body.ends_with("it is shutting down\"}\n"));
  const std::string events = openai.receive().body;
  EXPECT_TRUE(holds(events.substr(events.rfind("data: {")), "shutting down"));
  EXPECT_TRUE(events.ends_with("data: [DONE]\n\n"));
}

TEST(Complaint, BrokenUtf8IsHeldBackOrReplacedInBothDirections) {
  Rig rig;
  rig.listen();
  Request request = sample("a", 300);
  work_of(request).sampling.biases = {{0xc3, 100}, {0xa9, 100}};
  work_of(request).sampling.temperature = 20;
  work_of(request).sampling.repeat_penalty = 1;
  const Pending pending(rig, request);
  must(pending.reply().status);
  for (const Piece& piece : pending.pieces()) EXPECT_EQ(piece.text, llm::valid_utf8(piece.text));
  EXPECT_TRUE(holds(pending.text(), "é"));
  EXPECT_TRUE(holds(pending.text(), "\uFFFD"));
  EXPECT_EQ(
      Client(rig).call("POST /api/embed", "{\"model\": \"tiny\", \"input\": \"\xff\xc3\"}").status,
      200);
}

TEST(Complaint, AUsersStopsAreAddedToTheModels) {
  Rig rig;
  rig.start();
  must(rig.catalog.create({.name = "stops", .from = "tiny", .parameters = R"({"stop": ["xxx"]})"}));
  const auto text_with = [&](llm::Token favourite) {
    Request request = sample("a", 9);
    request.model = "stops";
    work_of(request).sampling.biases = {{favourite, 1000}};
    work_of(request).sampling.stops = {"yy"};
    return rig.answer(request).reply.text;
  };
  EXPECT_EQ(text_with('x'), "");
  EXPECT_EQ(text_with('y'), "");
  EXPECT_EQ(text_with('z'), "zzzzzzzzz");
}

TEST(Complaint, ADisconnectCancelsInTheQueueInPrefillAndInDecoding) {
  Rig rig;
  rig.settings.parallel = 1;
  rig.listen();
  const auto computed = [] { return metric(R"(ganglion_tokens_total{kind="computed"})"); };
  const double before = (rig.answer(sample("a", 1)), computed());
  {
    const Client prefilling(rig);
    prefilling.send_request("POST /api/generate",
                            R"({"model": "tiny", "prompt": ")" + std::string(200'000, 'x') + "\"}");
    await([&] { return computed() > before + 1; });
    {
      const Client queued(rig);
      queued.send_request("POST /v1/chat/completions", kEndlessChat);
      await([] { return metric("ganglion_queue_depth") == 1; });
    }
    await([] { return metric("ganglion_queue_depth") == 0; });
  }
  // With one place in the batch, each of these can start only once the last has been dropped.
  {
    Client decoding(rig);
    decoding.send_request("POST /v1/chat/completions", kEndlessChat);
    ASSERT_TRUE(decoding.await_text("delta"));
  }
  rig.answer(sample("b", 1));
  EXPECT_LT(computed() - before, 100'000);
}

TEST(Complaint, ASeededReplyIsTheSameAloneInABatchAndWithAWarmPrefix) {
  Rig rig;
  rig.settings.answer_cache.bytes = 0;
  const std::string prefix(150, 'p');
  const Request request = sample(prefix + "question", 60, 7);
  rig.start();
  const Answer alone = rig.answer(request);
  const Answer warm = rig.answer(request);
  EXPECT_EQ(alone.reused_tokens, 0);
  EXPECT_GT(warm.reused_tokens, 100);
  EXPECT_EQ(warm.reply.text, alone.reply.text);
  EXPECT_NE(rig.answer(sample(prefix + "question", 60, 8)).reply.text, alone.reply.text);

  rig.start();
  std::list<Pending> others;
  for (const char* prompt : {"a", "b", "c", "d", "e"})
    others.emplace_back(rig, endless(prompt)).await_text();
  EXPECT_EQ(rig.answer(request).reply.text, alone.reply.text);
}

TEST(Complaint, ThereAreMetrics) {
  Rig rig;
  rig.listen();
  const std::string generated = R"(ganglion_tokens_total{kind="generated"})";
  const double before = (rig.answer(sample("b", 1)), metric(generated));
  rig.answer(sample("a", 5));
  rig.answer(sample("a", 5));
  EXPECT_EQ(metric(generated), before + 5);
  const std::string page = Client(rig).call("GET /metrics").body;
  for (const char* series :
       {"ganglion_request_seconds_bucket", "ganglion_first_token_seconds_bucket",
        "ganglion_queue_depth 0", R"(ganglion_requests_total{outcome="answered"})",
        R"(ganglion_cache_hits_total{cache="answer"})", "process_cpu_seconds_total",
        "process_resident_memory_bytes"}) {
    EXPECT_TRUE(holds(page, series));
  }
}

}  // namespace
}  // namespace ganglion::serve
