#include "agent/fixtures.h"
#include "agent/reason/explain.h"
#include "agent/synthetic/benign.h"

namespace ganglion::agent {
namespace {

class Planning : public HandWritten {
 protected:
  Finding finding() {
    return test::must(analyse(std::vector{only_incident()}, {}, nullptr)).front();
  }

  nic::Packet like_a_player() {
    return out_.inbound(nic::protocol::kUdp, kGamePort,
                        static_cast<uint16_t>(random_.between(30, 1300)));
  }
};

TEST_F(Planning, HarmIsUnknownWithoutGoodTraffic) {
  steady(2, 0.1, 9000, [&] { return reflected(161); });
  EXPECT_FALSE(finding().chosen().effect.normal_removed);
  write_background(out_, 3);
  EXPECT_EQ(finding().chosen().effect.normal_removed, 0.0);
}

TEST_F(Planning, LengthSparesTheHostsOwnDnsAnswers) {
  write_background(out_, 6);
  steady(3, 0.1, 9000, [&] {
    nic::Packet p = reflected(53);
    p.destination_port = out_.ephemeral_port();
    return p;
  });
  const Finding found = finding();
  EXPECT_EQ(found.decision.choice, Choice::kDrop);
  EXPECT_NE(found.chosen().rules.at(0).match.find(rules::Field::kLength), nullptr);
  EXPECT_EQ(found.chosen().effect.normal_removed, 0.0);
}

TEST_F(Planning, SynsThatLookLikeClientsAreChallengedNotDropped) {
  steady(0, 0.2, 9000, [&] { return out_.client_syn(443); });
  const Finding found = finding();
  EXPECT_TRUE(found.plan.candidates.front().effect.locks_out);
  EXPECT_EQ(found.decision.choice, Choice::kChallenge);
}

TEST_F(Planning, ALockoutIsSaidPlainly) {
  steady(0, 0.2, 20000, [&] { return like_a_player(); });
  const Finding found = finding();
  EXPECT_EQ(found.decision.choice, Choice::kRateLimit);
  EXPECT_NE(explain(found.evidence, found.plan, found.decision).find("lock real clients out"),
            std::string::npos);
}

TEST_F(Planning, MeasuredHarmGoesToTheOperator) {
  for (int player = 0; player < 40; ++player) {
    nic::Packet p = like_a_player();
    for (int tick = 0; tick < 10; ++tick) {
      out_.send(tick * 0.3, p);
      out_.send(tick * 0.3 + 0.01, TrafficWriter::reversed(p));
    }
  }
  steady(2, 0.2, 20000, [&] { return like_a_player(); });
  const Finding found = finding();
  EXPECT_GT(found.plan.candidates.front().effect.normal_removed, 0.5);
  EXPECT_EQ(found.decision.choice, Choice::kAskOperator);
}

}  // namespace
}  // namespace ganglion::agent
