#include "base/random.h"
#include "live/fixtures.h"
#include "nic/port/queue.h"
#include "packets/lab.h"
#include "serve/fleet/member.h"

namespace ganglion::fleet {
namespace {

using test::must;
using Type = Report::Type;

Report report_of(int64_t episode, Type type = Type::kVerified, const std::string& origin = "far") {
  return {.type = type,
          .origin = origin,
          .episode = episode,
          .job = "defence",
          .kind = "udp_flood",
          .target = "10.0.0.5",
          .remedy = "drop",
          .rules = {agent::live::remedy("drop", 53).steps[0].rule}};
}

TEST(Reports, SurviveTheTripAndDamage) {
  const std::string sound = report_of(7).json();
  EXPECT_EQ(must(Report::parse(sound)).rules, report_of(7).rules);
  Random random(1);
  int accepted = 0;
  for (int round = 0; round < 2000; ++round) {
    std::string json = sound;
    json[random.below(json.size())] = random.pick({'0', '-', ' ', '"', '.', '\x7f', '\xff'});
    const Result<Report> report = Report::parse(json);
    if (!report.ok()) continue;
    ++accepted;
    EXPECT_EQ(must(Report::parse(report->json())).json(), report->json());
  }
  EXPECT_GT(accepted, 100);

  Report odd = report_of(7);
  odd.kind = "\x1b[2J" + std::string(1000, 'x');
  odd.rules[0].action = rules::Action::kReroute;
  const Report tamed = must(Report::parse(odd.json()));
  EXPECT_TRUE(tamed.kind.size() < 210 && tamed.kind[0] != '\x1b');
  EXPECT_TRUE(tamed.rules.empty());
}

class Stored : public ::testing::Test {
 protected:
  bool hear(const std::string& agent, const Report& report, int64_t time_ns = 10) {
    return must(store_->take(++sequence_, {agent, "", time_ns}, &report));
  }

  test::TempDir dir_;
  std::unique_ptr<Store> store_ = must(Store::open(dir_.path(), 3));
  uint64_t sequence_ = 0;
};

TEST_F(Stored, AFullOutboxKeepsEpisodesOverIncidentsAndOutlastsARestart) {
  must(store_->add(report_of(1)));
  must(store_->add(report_of(2)));
  must(store_->mark_sent(report_of(2).id()));
  for (const int episode : {3, 4, 5}) must(store_->add(report_of(episode, Type::kIncident)));
  const std::string origin = store_->origin();
  store_ = must(Store::open(dir_.path(), 3));
  std::vector<int64_t> episodes;
  for (const auto& unsent : must(store_->unsent(10)))
    episodes.push_back(must(Report::parse(unsent.json)).episode);
  EXPECT_EQ(episodes, (std::vector<int64_t>{1, 4, 5}));
  EXPECT_EQ(store_->origin(), origin);
}

TEST_F(Stored, OnlyAFreshEpisodeThatItsOwnAgentStandsByIsASuggestion) {
  EXPECT_TRUE(hear("a", report_of(1)));
  EXPECT_FALSE(hear("a", report_of(1)));
  EXPECT_FALSE(hear("me", report_of(2, Type::kVerified, store_->origin())));
  hear("a", report_of(3, Type::kIncident));
  hear("a", report_of(4), 1);
  hear("b", report_of(1, Type::kWithdrawn));
  ASSERT_EQ(must(store_->suggestions(5)).size(), 1U);
  for (int episode = 1; episode <= 300; ++episode) hear("noisy", report_of(episode));
  const auto all = must(store_->suggestions(5));
  EXPECT_EQ(all.size(), Store::kMaxSuggestionsOfOne + 1U);
  EXPECT_EQ(all.back().agent, "a");
  hear("a", report_of(1, Type::kWithdrawn));
  EXPECT_EQ(must(store_->suggestions(5)).back().agent, "noisy");
}

// A stream in memory, which may store a report and then lose the acknowledgement.
struct Server {
  std::mutex mutex;
  int64_t created_ns = 1;
  std::vector<Bus::Message> messages;
  int acknowledgements_to_lose = 0;
};

struct MemoryBus final : Bus {
  MemoryBus(Server& shared, std::string own_name) : server(shared), name(std::move(own_name)) {}

  bool is_open() const override { return true; }
  Result<Stream> stream() override {
    const std::lock_guard lock(server.mutex);
    return Stream{server.created_ns, 1, server.messages.size()};
  }
  Status publish(const std::string& /*id*/, const std::string& json) override {
    const std::lock_guard lock(server.mutex);
    server.messages.push_back({name, json, nic::unix_time_ns()});
    return server.acknowledgements_to_lose-- > 0 ? failure(Code::kNetwork, "timeout") : Status();
  }
  Result<std::optional<Message>> read(uint64_t sequence) override {
    const std::lock_guard lock(server.mutex);
    if (sequence > server.messages.size()) return std::optional<Message>();
    return std::optional(server.messages[sequence - 1]);
  }
  bool await_report(Seconds /*wait*/) override { return true; }
  Result<std::string> ask(const std::string& /*json*/, const remote::Patience& patience) override {
    return patience.failure();
  }
  void advise(const remote::Advise& /*answer*/, Seconds /*wait*/) override {}

  Server& server;
  std::string name;
};

TEST(Members, HearEachEpisodeOnceThroughJunkLostAcknowledgementsAndALostStore) {
  Server server{.messages = {{"x", "not json"}, {"bad name", report_of(9).json()}},
                .acknowledgements_to_lose = 1};
  std::atomic<int> heard{0};
  const auto join = [&](const std::string& name, const test::TempDir& dir) {
    const auto tell = [&](const auto& news) { heard += news.event.name == "heard" ? 1 : 0; };
    const auto connect = [&server, name](const remote::FleetSettings&) {
      return Result<std::shared_ptr<Bus>>(std::make_shared<MemoryBus>(server, name));
    };
    return must(Member::start({.name = name}, dir.path(), {}, tell, connect));
  };
  const std::array<test::TempDir, 3> dirs;
  const auto one = join("one", dirs[0]);
  const auto two = join("two", dirs[1]);
  agent::memory::Episode episode{7, "defence", agent::live::concern({})};
  episode.attempts = {{.remedy = agent::live::remedy("drop", 53), .helped = true}};
  must(one->witness(agent::live::Event("kept", episode)));
  ASSERT_TRUE(test::eventually([&] { return heard == 1; }));
  ASSERT_EQ(two->suggestions()->size(), 1U);
  EXPECT_EQ(two->suggestions()->at(0).episode, 7);
  EXPECT_TRUE(one->suggestions()->empty());
  {
    const std::lock_guard lock(server.mutex);
    server.created_ns = 2;
    server.messages.clear();
  }
  const auto three = join("three", dirs[2]);
  ASSERT_TRUE(test::eventually([&] { return three->suggestions()->size() == 1; }));

  agent::live::Event wrong("feedback");
  wrong.episode = 7;
  wrong.json.add("verdict", "wrong");
  must(one->witness(wrong));
  EXPECT_TRUE(test::eventually([&] { return heard >= 4 && two->suggestions()->empty(); }));
  EXPECT_EQ(heard, 4);
}

}  // namespace
}  // namespace ganglion::fleet
