#include "base/random.h"
#include "packets/lab.h"
#include "serve/datagram/client.h"
#include "serve/datagram/front_end.h"
#include "serve/schedule/scheduler.h"
#include "support/helpers.h"

namespace ganglion::datagram {
namespace {

using test::must;

// client <-> in [a wire that loses packets] out <-> server. The kernel has only the client's
// addresses.
class RealModel : public test::Lab, public ::testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    const char* model = std::getenv("GANGLION_TEST_MODEL");
    if (model == nullptr) {
      ASSERT_EQ(std::getenv("CI"), nullptr) << "GANGLION_TEST_MODEL must be set in CI";
      GTEST_SKIP() << "set GANGLION_TEST_MODEL to the GGUF file of SmolLM2-135M-Instruct";
    }
    Lab::SetUp();
    service_settings_.preload = {model};
    service_settings_.threads = 1;
    service_settings_.context = service_settings_.cache_tokens = 512;
  }

  static double requests_run() {
    return Counter("ganglion_datagram_requests_total", "Whole requests that came as packets")
        .value();
  }

  serve::ServiceSettings service_settings_;
};
INSTANTIATE_TEST_SUITE_P(Port, RealModel, ::testing::ValuesIn(test::port_kinds()),
                         [](const auto& kind) { return kind.param; });

TEST_P(RealModel, AnswersWithAndWithoutLossAndTheCountersAddUp) {
  add_cable("client", "in");
  add_cable("out", "server");
  const auto in = must(nic::Port::open("in"));
  const auto out = must(nic::Port::open("out"));
  std::atomic<double> loss = 0;
  Random random(1);
  const auto wire = must(nic::start_wire(*in, *out, {}, [&](size_t, size_t, auto, auto verdicts) {
    for (nic::Verdict& verdict : verdicts) {
      if (random.chance(loss)) verdict = nic::Verdict::kDrop;
    }
  }));

  const test::TempDir dir;
  models::Catalog catalog{models::Store(dir.path()), ""};
  const auto scheduler = must(serve::Scheduler::start(service_settings_, catalog));
  PacketSettings settings;
  settings.listen = {"192.0.2.2", "[2001:db8::2]:99"};
  settings.port = test::port_on(GetParam(), "server");
  settings.key_file = dir.path() + "/key";
  must(create_key_file(settings.key_file));
  const auto front = must(FrontEnd::open(settings));
  must(front->start(*scheduler));
  shell("ip address add 192.0.2.1/24 dev client && ip address add 2001:db8::1/64 dev client nodad");

  const double requests_before = requests_run();
  int asked = 0;
  // The stops, which never come, make it a request of five packets.
  Question question{.turns = {{Role::kUser, "What is the capital of France?"}},
                    .stops = std::vector(5, std::string(1000, '#')),
                    .max_tokens = 12,
                    .temperature = 0,
                    .streams = true};
  std::string first_answer;
  for (const double share : {0.0, 0.1}) {
    loss = share;
    for (const std::string& server : settings.listen) {
      Client client = must(Client::create(server, must(load_key(settings.key_file)), {60}));
      for (int time = 0; time < 10; ++time, ++asked) {
        question.is_fresh = time == 0 && asked > 0;
        const Response response = must(client.ask(question));
        ASSERT_EQ(response.outcome, Outcome::kAnswered) << response.reason;
        if (asked == 0) first_answer = response.text;
        EXPECT_EQ(response.text, first_answer);
        EXPECT_EQ(response.is_cached, time > 0);
      }
    }
  }
  EXPECT_NE(first_answer.find("Paris"), std::string::npos) << first_answer;
  Client client = must(Client::create(settings.listen[0], must(load_key(settings.key_file)), {60}));
  const Response scored =
      must(client.ask({.raw_prompt = "The capital of France is", .options = {" Rome", " Paris"}}));
  EXPECT_GT(scored.probabilities.at(1), 0.9);
  EXPECT_EQ(requests_run() - requests_before, asked + 1);

  shell("ip address flush dev client && ip link set client down");
  must(wire->stop());
  must(front->stop());
  const nic::PortCounters sender = out->counters();
  const nic::PortCounters server = front->port()->counters();
  EXPECT_GT(in->counters().lost(nic::Loss::kVerdict), 5U);
  EXPECT_GT(sender.lost(nic::Loss::kVerdict), 2U);
  EXPECT_EQ(server.received + server.lost_receiving(), sender.sent);
  EXPECT_EQ(server.received_bytes, sender.sent_bytes);
  EXPECT_EQ(server.sent, must(nic::find_interface("out")).received);
  EXPECT_EQ(server.lost_sending(), 0U);
  const nic::PortCounters entry = in->counters();
  EXPECT_EQ(entry.received, must(nic::find_interface("client")).sent);
  EXPECT_EQ(entry.received, entry.lost(nic::Loss::kVerdict) + sender.sent + sender.lost_sending());
}

}  // namespace
}  // namespace ganglion::datagram
