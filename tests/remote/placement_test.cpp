#include "agent/live/hearing.h"
#include "agent/reason/decide.h"
#include "base/random.h"
#include "packets/lab.h"
#include "serve/rdma/channel.h"
#include "serve/remote/chat.h"
#include "serve/remote/question.h"
#include "serve/remote/routing.h"
#include "serve/remote/settings.h"
#include "support/helpers.h"

namespace ganglion::remote {
namespace {

using agent::Belief;
using agent::Matter;
using agent::Prompt;
using agent::Reading;
using agent::live::Counsel;
using test::fails_with;
using test::must;

Belief leaning(auto option, double probability, size_t count = agent::kReadingCount) {
  Belief belief(count, (1 - probability) / static_cast<double>(count - 1));
  belief[static_cast<size_t>(option)] = probability;
  return belief;
}

struct ScriptedCounsel final : Counsel {
  State state() const override { return {phase}; }
  Result<Answer> ask(const Prompt& /*prompt*/) override { return answer; }
  Seconds expected(const Prompt& /*prompt*/) const override { return pace; }

  Phase phase = Phase::kReady;
  Answer answer{leaning(0, 0.99)};
  Seconds pace{};
};

class Routed : public ::testing::Test {
 protected:
  void SetUp() override {
    const Line line = [this](const Prompt& prompt, const Patience& patience) -> Result<Belief> {
      asked_ += prompt.stem.starts_with("case") ? 1 : 0;
      while (hangs_ && !patience.has_run_out()) std::this_thread::sleep_for(Seconds(0.002));
      if (is_dead_) return failure(Code::kNetwork, "refused");
      return leaning(1, confidence_);
    };
    remotes_.emplace_back("far", line, Seconds(60), ByteSize{1 << 20}, [](const News&) {});
    ASSERT_TRUE(test::eventually([&] { return remotes_.front().is_up(); }));
  }

  // Who answers a question that has not been put before.
  std::string answerer(Matter matter = Matter::kEvidence) {
    last_ = {fmt::format("case {}", ++cases_), "?", agent::note_prompt("", "").options, matter};
    return must(Routing(&local_, remotes_, policy_).ask(last_)).remote;
  }

  ScriptedCounsel local_;
  RoutingPolicy policy_{.deadline = Seconds(60)};
  Prompt last_;
  int cases_ = 0;
  std::atomic<int> asked_{0};
  std::atomic<double> confidence_{0.9};
  std::atomic<bool> hangs_{false};
  std::atomic<bool> is_dead_{false};
  std::list<RemoteModel> remotes_;
};

TEST_F(Routed, OnlyAHardQuestionLeavesAndTheSurerAnswerCounts) {
  EXPECT_EQ(answerer(), "");
  EXPECT_EQ(asked_, 0);
  local_.answer.belief = leaning(0, 0.5);
  EXPECT_EQ(answerer(), "far");
  EXPECT_EQ(must(Routing(&local_, remotes_, policy_).ask(last_)).own, local_.answer.belief);
  EXPECT_EQ(asked_, 1);
  confidence_ = 0.4;
  EXPECT_EQ(answerer(), "");
  EXPECT_EQ(asked_, 2);
}

TEST_F(Routed, LoadOrPreferenceSendsEvidenceAwayButNeverANote) {
  local_.pace = Seconds(20);
  EXPECT_EQ(answerer(), "far");
  EXPECT_EQ(answerer(Matter::kNote), "");
  local_.pace = {};
  policy_ = {Seconds(60), 1, true};
  confidence_ = 1;
  EXPECT_EQ(answerer(), "far");
  EXPECT_EQ(answerer(Matter::kNote), "");
  EXPECT_EQ(asked_, 2);
}

TEST_F(Routed, ALateRemoteIsNotWaitedForTwiceAndItsAnswerIsKept) {
  local_.answer.belief = leaning(0, 0.5);
  policy_.deadline = Seconds(0.3);
  hangs_ = true;
  EXPECT_EQ(answerer(), "");
  ASSERT_TRUE(test::eventually([&] { return asked_ == 1; }));
  const Prompt late = last_;
  EXPECT_FALSE(remotes_.front().expected(agent::note_prompt("other", "")).has_value());
  hangs_ = false;
  EXPECT_TRUE(test::eventually([&] { return remotes_.front().expected(late) == Seconds(0); }));
  // It has shown that it needs longer than this.
  policy_.deadline = Seconds(0.1);
  EXPECT_EQ(answerer(), "");
  EXPECT_EQ(asked_, 1);
}

TEST_F(Routed, TheLocalModelCarriesOnUntilTheRemoteIsBack) {
  policy_.prefers_remote = true;
  is_dead_ = true;
  EXPECT_EQ(answerer(), "");
  EXPECT_EQ(answerer(), "");
  EXPECT_EQ(asked_, 1);
  EXPECT_EQ(Routing(nullptr, remotes_, policy_).state().phase, Counsel::Phase::kFailed);
  is_dead_ = false;
  ASSERT_TRUE(test::eventually([&] { return remotes_.front().is_up(); }));
  local_.phase = Counsel::Phase::kLoading;
  EXPECT_EQ(answerer(Matter::kNote), "far");
}

class Vetted : public ::testing::Test {
 protected:
  // What comes of a flood that would be dropped, if a remote is certain of this reading.
  agent::Choice outcome(Reading remote, Belief own, std::string_view note) {
    counsel_.answer = {leaning(remote, 1), false, "far", std::move(own)};
    const auto made = outcome_of(must(hearing_.read(note, "UDP flood")), agent::Choice::kDrop);
    return made.is_sure ? made.value : agent::Choice::kAskOperator;
  }

  ScriptedCounsel counsel_;
  agent::live::Testimony testimony_;
  agent::live::Hearing hearing_{&counsel_, testimony_};
};

TEST_F(Vetted, ARemotesReadingOfANoteCanOnlyWithholdARule) {
  using enum agent::Choice;
  const std::string odd = "The host, well, you know.";
  for (const Reading bold : {Reading::kNothing, Reading::kLimit, Reading::kDrop}) {
    EXPECT_EQ(outcome(bold, leaning(Reading::kAllow, 0.5), odd), kAskOperator);
    EXPECT_EQ(outcome(bold, {}, odd), kAskOperator);
    EXPECT_EQ(outcome(bold, {}, "Never block the host."), kAskOperator);
  }
  EXPECT_EQ(outcome(Reading::kAllow, leaning(Reading::kDrop, 0.99), odd), kDrop);
  EXPECT_EQ(outcome(Reading::kAllow, {}, "Drop any UDP flood on the host."), kAskOperator);
  EXPECT_TRUE(testimony_.remotes.empty());
  EXPECT_EQ(outcome(Reading::kAllow, leaning(Reading::kDrop, 0.5), odd), kNothing);
  EXPECT_EQ(outcome(Reading::kDrop, {}, "Drop any UDP flood on the host."), kDrop);
  EXPECT_EQ(testimony_.remotes, std::set<std::string>{"far"});

  const Belief own = leaning(agent::Leave::kNever, 0.4, agent::kLeaveCount);
  counsel_.answer = {leaning(agent::Leave::kYes, 1, agent::kLeaveCount), false, "far", own};
  EXPECT_EQ(must(hearing_.consult(Matter::kMove, odd, "reroute")), own);
}

TEST_F(Vetted, ARemoteCannotDodgeANoteByNamingAnotherKind) {
  using agent::Diagnosis;
  agent::Evidence evidence{.sources = 1000, .top_sources = {{}}, .parts = {{agent::Vector::kSyn}}};
  const auto confidence_in = [&](Diagnosis kind) {
    counsel_.answer = {leaning(kind, 1, agent::kDiagnosisCount), false, "far"};
    return must(hearing_.diagnose(evidence))[static_cast<size_t>(kind)];
  };
  EXPECT_EQ(confidence_in(Diagnosis::kIcmpFlood), 1);
  hearing_.set_site_has_notes(true);
  EXPECT_LT(confidence_in(Diagnosis::kIcmpFlood), 0.1);
  EXPECT_LT(confidence_in(Diagnosis::kBenignSurge), 0.1);
  EXPECT_EQ(confidence_in(Diagnosis::kSynFlood), 1);
}

TEST(Questions, SurviveTheTripAndNothingElseDoes) {
  const auto read = [](const std::string& json) {
    return question_from(must(serve::Fields::parse(json)));
  };
  for (size_t matter = 0; matter < agent::kMatterCount; ++matter) {
    const Prompt sent = consulting_prompt(static_cast<Matter>(matter), "a \"note\"\n", "ü");
    EXPECT_EQ(question_json(must(read(question_json(sent)))), question_json(sent));
  }
  EXPECT_TRUE(fails_with(read(question_json({"", "?", {" drop", " all"}})).status(), "' all'"));
  EXPECT_TRUE(fails_with(
      read(question_json(agent::note_prompt(std::string(5000, 'x'), ""))).status(), "at most"));
  EXPECT_EQ(must(answer_from(answer_json(Belief{0.25, 0.75}), 2)), (Belief{0.25, 0.75}));
  EXPECT_TRUE(fails_with(answer_from(answer_json(invalid("tired")), 2).status(), "tired"));
  for (const char* list : {"[1]", "[0,0,1]", "[1,1]", "[2,-1]", "[null,1]", "[\"1\",0]", "1"})
    EXPECT_FALSE(answer_from(fmt::format(R"({{"probabilities":{}}})", list), 2).ok()) << list;
}

const std::string kOllamaReply = R"({"message":{"content":"{\"answer\": \"allow\"}"},"logprobs":[
  {"token":"{\"answer\":","logprob":-9},{"token":" \"al","logprob":-0.1},
  {"token":"low","logprob":-0.1},{"token":"\"}","logprob":-9}]})";

TEST(Chats, AReplyIsOneOptionWithItsTokensOdds) {
  const Prompt prompt = agent::note_prompt("a note", "a flood");
  EXPECT_NEAR(must(belief_from_chat(kOllamaReply, Dialect::kOllama, prompt))[1], 0.8187, 1e-4);
  const auto from = [&](std::string_view reply) {
    return belief_from_chat(
        fmt::format(R"({{"choices":[{{"message":{{"content":{}}}}}]}})", json_string(reply)),
        Dialect::kOpenAi, prompt);
  };
  for (const char* reply : {"Limit.", "```json\n{\"answer\":\"limit\"}\n```"})
    EXPECT_EQ(must(from(reply)), leaning(Reading::kLimit, agent::kMinConfidence));
  for (const char* reply : {"", "do not drop", R"({"answer":"drop net 0.0.0.0/0"})"})
    EXPECT_TRUE(fails_with(from(reply).status(), "names no option")) << reply;
}

TEST(Chats, ADamagedReplyFailsOrIsStillABelief) {
  const Prompt prompt = agent::note_prompt("a note", "a flood");
  Random random(1);
  int accepted = 0;
  for (int round = 0; round < 2000; ++round) {
    std::string reply = kOllamaReply;
    reply[random.below(reply.size())] = random.pick({'9', '-', 'e', '"', ' ', '{', '\xff'});
    const Result<Belief> belief = belief_from_chat(reply, Dialect::kOllama, prompt);
    accepted += belief.ok() ? 1 : 0;
    EXPECT_TRUE(!belief.ok() || answer_from(answer_json(belief), 5).ok()) << reply;
  }
  EXPECT_GT(accepted, 100);
}

TEST(LinkChecks, NameTheMistakeAndQuoteNoSecret) {
  const auto checked = [](std::vector<std::string> remotes, std::vector<std::string> servers = {}) {
    LinkSettings settings;
    settings.remotes = std::move(remotes);
    settings.fleet.servers = std::move(servers);
    return settings.check();
  };
  EXPECT_TRUE(checked({"http://[::1]:11434", "https://example.test/v1/"}).ok());
  EXPECT_TRUE(fails_with(checked({"localhost:11434"}), "starts with http://"));
  EXPECT_TRUE(fails_with(checked({"http://"}), "starts with http://"));
  EXPECT_TRUE(fails_with(checked({"fleet"}), "needs --fleet"));
  EXPECT_TRUE(fails_with(checked({"rdma://192.0.2.1"}), "--rdma-key-file"));
  EXPECT_TRUE(fails_with(checked({}, {"nats://192.0.2.1:4222"}), "not encrypted"));
  for (const Status& status :
       {checked({"http://me:hunter2@a"}), checked({}, {"tls://hunter2@a"})}) {
    EXPECT_TRUE(fails_with(status, "secrets belong in a file"));
    EXPECT_FALSE(fails_with(status, "hunter2"));
  }
}

using Messages = std::deque<std::vector<uint8_t>>;

struct MemoryPipe final : rdma::Pipe {
  MemoryPipe(Messages& from, Messages& to, std::function<void()> on_empty = {})
      : in(from), out(to), let_peer_run(std::move(on_empty)) {}

  Status send(nic::Bytes message, const Patience& /*patience*/) override {
    out.emplace_back(message.begin(), message.end());
    return {};
  }
  Result<std::vector<uint8_t>> receive(const Patience& /*patience*/) override {
    if (in.empty()) let_peer_run();
    std::vector<uint8_t> message = std::move(in.at(0));
    in.pop_front();
    return message;
  }

  Messages& in;
  Messages& out;
  std::function<void()> let_peer_run;
};

TEST(RdmaChannel, HidesATextAndRefusesAnyChangeOrReplay) {
  using rdma::Channel;
  const std::atomic<bool> never{false};
  const Patience patience(Seconds(60), never);
  Random random(2);
  for (int round = 0; round < 60; ++round) {
    Messages up;
    Messages down;
    Channel server(std::make_unique<MemoryPipe>(up, down), {1}, Channel::End::kServer);
    Channel client(std::make_unique<MemoryPipe>(down, up, [&] { must(server.greet(patience)); }),
                   {1}, Channel::End::kClient);
    must(client.greet(patience));
    const std::string text(random.pick<size_t>({20, datagram::kMaxBody, 3000}), 'x');
    must(client.send(text, patience));
    const std::vector<uint8_t> first = up.front();
    EXPECT_EQ(std::string(first.begin(), first.end()).find("xxxxxxxx"), std::string::npos);
    EXPECT_EQ(must(server.receive(patience)), text);
    must(client.send(text, patience));
    if (round % 3 == 0) up.front() = first;
    if (round % 3 == 1) up.front()[random.below(first.size())] ^= 1;
    if (round % 3 == 2) up.front().resize(random.below(std::min<size_t>(first.size(), 1200)));
    EXPECT_EQ(server.receive(patience).status().code(), Code::kMismatch);
  }
}

}  // namespace
}  // namespace ganglion::remote
