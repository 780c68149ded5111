#include "agent/steer/goal.h"

#include "agent/steer/quantity.h"
#include "base/random.h"
#include "support/helpers.h"

namespace ganglion::agent {
namespace {

Note line_of(const std::string& text) { return parse_notes(text)->at(0); }

std::string understood(const std::string& text) {
  const Note note = line_of(text);
  if (!looks_like_goal(note)) return "no goal";
  const auto goal = read_goal(note);
  return goal.ok() ? goal->service() + ": " + goal->limits() : goal.status().message();
}

TEST(Goal, ReadsServiceAndLimits) {
  const std::pair<const char*, const char*> cases[] = {
      {"Keep the video stream to 10.0.2.5 port 5004 under 20 ms and 0.1% loss",
       "traffic to 10.0.2.5 port 5004: delay under 20 ms, loss under 0.1%"},
      {"Calls to 10.1.0.0/16 udp/10000-20000 need latency < 0.15s.",
       "UDP to 10.1.0.0/16 port 10000-20000: delay under 150 ms"},
      {"Goal: 10.0.2.5 port 5004, 20 ms, .5% loss",
       "traffic to 10.0.2.5 port 5004: delay under 20 ms, loss under 0.5%"},
      {"TCP from 2001:db8::1 port 443 to 2001:db8:2::/48 must never lose more than 1 percent",
       "TCP from 2001:db8::1 port 443 to 2001:db8:2::/48: loss under 1%"},
      {"Keep the 4 Mbit/s feed to 10.0.2.5:9000 below 500\u00b5s with no packet loss",
       "traffic to 10.0.2.5 port 9000: delay under 0.5 ms, no loss"},
      {"Keep delay to 10.0.2.5 under 50ms and jitter under 10ms",
       "traffic to 10.0.2.5: delay under 10 ms"},
      {"Keep 10.0.2.5 under 20ms/0.1% drops",
       "traffic to 10.0.2.5: delay under 20 ms, loss under 0.1%"}};
  for (const auto& [text, meaning] : cases) {
    EXPECT_EQ(understood(text), meaning);
    EXPECT_TRUE(is_only_a_goal(line_of(text))) << text;
  }
  EXPECT_EQ(read_goal(line_of("Keep 10.0.2.5 under 20 ms from 09:00 to 17:00 UTC on weekdays"))
                ->schedule.to_string(),
            "09:00-17:00, Mon Tue Wed Thu Fri (UTC)");
}

TEST(Goal, SaysWhyALineCannotBeRead) {
  const std::pair<const char*, const char*> cases[] = {
      {"Keep the video stream under 20 ms", "no address"},
      {"Keep traffic from 10.0.1.2 under 20 ms", "no address"},
      {"Keep 10.0.2.5 under 20", "no limit"},
      {"Prioritize the cameras on 10.0.2.5", "no limit"},
      {"Keep latency to 10.0.2.5 low", "no limit for delay"},
      {"Keep 10.0.2.5 under 20 ms and 0.1 loss", "no limit for loss"},
      {"Keep 10.0.2.5 under 0,1% loss", "unclear"},
      {"Keep 10.0.2.5 under 10-20 ms", "unclear"},
      {"Keep 10.0.2.5 above 20 ms", "upper limit"},
      {"Keep 10.0.2.5 under 0 ms", "not a delay"},
      {"Keep 10.0.2.5 under 20 ms for 99.9% of packets", "not a limit on loss"},
      {"Keep 10.0.2.5 under 20 ms or 30 ms", "second limit"},
      {"Keep 10.0.2.5 under 20 ms and at least 5 Mbit/s", "not a rate"},
      {"Keep 10.0.2.5 port 70000 under 20 ms", "'70000' is not a port"},
      {"Keep 10.0.2.5 and 10.0.2.6 under 20 ms", "two destinations"},
      {"Keep 10.0.2.5-9 under 20 ms", "as a prefix"},
      {"Keep 10.0.2.0/24 except 10.0.2.9 under 20 ms", "exceptions"},
      {"Keep traffic from 10.0.0.0/8 to 10.0.2.5 under 20 ms", "64 senders"},
      {"Keep traffic from ::1 to 10.0.2.5 under 20 ms", "mixes"}};
  for (const auto& [text, reason] : cases) {
    EXPECT_NE(understood(text).find(reason), std::string::npos) << text << ": " << understood(text);
  }
}

TEST(Goal, LeavesNotesOnAttacksAlone) {
  for (const char* text :
       {"10.0.5.0/24 takes backups 01:00-04:00 UTC; bursts there are normal.",
        "Drop floods on 10.0.0.1 within 200 ms.", "Keep DNS to 10.0.0.53 under 500 pps.",
        "10.0.0.5 must keep its latency, so never filter it.", "Keep 10.0.0.9 online.",
        "Keep NTP under 90 packets per second.",
        "Junk for 10.0.0.1 must be refused without delay."}) {
    EXPECT_EQ(understood(text), "no goal") << text;
  }
  for (const char* text : {"Keep latency to 10.0.2.5 under 20 ms and never block it",
                           "Keep 10.0.2.5 under 20 ms. Its bursts are fine."}) {
    EXPECT_EQ(understood(text), "traffic to 10.0.2.5: delay under 20 ms");
    EXPECT_FALSE(is_only_a_goal(line_of(text))) << text;
  }
}

TEST(Goal, RandomGoalsComeBackAndDamagedOnesStayInBounds) {
  Random random(8);
  for (int round = 0; round < 1000; ++round) {
    const auto address = nic::Address::v4(static_cast<uint32_t>(random.next()));
    const auto port = static_cast<uint16_t>(random.between(1, 65535));
    const uint32_t milliseconds = random.between(1, 999);
    const double percent = random.between(1, 999) / 100.0;
    std::string delay = fmt::format("{}{}", milliseconds, random.pick({"ms", " ms", " MSEC"}));
    std::string loss = fmt::format("{}{} loss", percent, random.pick({"%", " %", " percent"}));
    if (random.chance(0.5)) std::swap(delay, loss);
    std::string text = fmt::format(
        "{} to {}{}{}{} {}{}{}", random.pick({"Keep video", "Goal: calls"}), address.to_string(),
        random.pick({":", " port ", " udp/"}), port, random.pick({" under", ",", " <"}), delay,
        random.pick({" and ", ", ", "; under "}), loss);
    const auto goal = read_goal(line_of(text));
    ASSERT_TRUE(goal.ok()) << text << ": " << goal.status().message();
    EXPECT_DOUBLE_EQ(*goal->delay, milliseconds / 1e3) << text;
    EXPECT_DOUBLE_EQ(*goal->loss, percent / 100) << text;
    nic::Packet packet{.destination = address,
                       .destination_port = port,
                       .protocol = nic::protocol::kUdp,
                       .has_transport = true};
    EXPECT_TRUE(goal->covers(packet)) << text;
    packet.destination_port ^= 1;
    EXPECT_FALSE(goal->covers(packet)) << text;

    for (int cut = 0; cut < 3; ++cut) text[random.below(text.size())] = random.between(32, 126);
    const auto notes = parse_notes(text);
    if (!notes.ok() || notes->empty()) continue;
    if (const auto damaged = read_goal(notes->front()); damaged.ok()) {
      EXPECT_GT(damaged->delay.value_or(1), 0) << text;
      EXPECT_LT(damaged->loss.value_or(0), 0.5) << text;
    }
  }
}

TEST(Goal, BitRates) {
  EXPECT_EQ(*parse_bit_rate("20 Mbit/s"), 20e6);
  EXPECT_EQ(*parse_bit_rate("1.5gbps"), 1.5e9);
  for (const char* text : {"", "20", "20 MB/s", "-1 Mbit", "0 Mbit", "about 5 Mbit"}) {
    EXPECT_FALSE(parse_bit_rate(text).ok()) << text;
  }
}

}  // namespace
}  // namespace ganglion::agent
