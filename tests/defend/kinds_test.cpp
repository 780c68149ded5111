// Every kind of incident, and traffic that is none, through the live job.

#include "agent/synthetic/benign.h"
#include "agent/synthetic/scenario.h"
#include "defend/rehearsal.h"
#include "packets/packets.h"
#include "support/captures.h"

namespace ganglion::agent {
namespace {

double seconds_of(const nic::Frame& frame) {
  return seconds_between(TrafficWriter::unix_ns(0), frame.time_ns);
}

std::string story_of(const Rehearsal& rehearsal) {
  std::string story;
  for (const auto& [seconds, concern] : rehearsal.raised)
    story += fmt::format("{:.2f} {}: {}\n", seconds, concern.key, concern.explanation);
  return story;
}

// Returns the kinds of the events, as last decided.
std::vector<std::string> kinds_in(const Rehearsal& rehearsal) {
  std::map<std::string, std::string> by_key;
  for (const auto& [seconds, concern] : rehearsal.raised) by_key[concern.key] = concern.kind;
  std::vector<std::string> kinds;
  kinds.reserve(by_key.size());
  for (const auto& [key, kind] : by_key) kinds.push_back(kind);
  return kinds;
}

class EveryKindLive : public ::testing::TestWithParam<size_t> {};

TEST_P(EveryKindLive, IsOneConcernThatSparesGoodTrafficAndEnds) {
  const auto kind = static_cast<Diagnosis>(GetParam());
  for (uint64_t seed = 0; seed < (std::getenv("GANGLION_FULL") != nullptr ? 24 : 2); ++seed) {
    SCOPED_TRACE(seed);
    ScenarioSpec spec{kind, seed * 100 + GetParam()};
    const bool needs_v4 = kind == Diagnosis::kArpSpoofing || kind == Diagnosis::kDhcpFlood;
    if (seed % 2 == 1 && !needs_v4) spec.vantage.host = {0x20010db800010000, 10};
    spec.vantage.one_way = (seed & 2) != 0;
    Scenario scenario = generate_scenario(spec);
    Rehearsal live;
    live.hides_drops = (seed & 4) != 0;
    live.attack = std::move(scenario.event);
    live.good = std::move(scenario.background);
    live.run_until(seconds_of(live.attack.frames().back()) + 70);
    ASSERT_EQ(kinds_in(live), std::vector{std::string(words(kind).name)}) << story_of(live);
    EXPECT_TRUE(live.raised.back().concern.is_over);
    EXPECT_TRUE(live.rules().empty());
    EXPECT_LE(live.of_good.share(), kMaxCollateral) << story_of(live);
    if (kind == Diagnosis::kBenignSurge) {
      EXPECT_EQ(live.of_attack.stopped, 0);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Synthetic, EveryKindLive, ::testing::Range<size_t>(0, kDiagnosisCount),
                         [](const auto& kind) {
                           return std::string(words(static_cast<Diagnosis>(kind.param)).name);
                         });

TEST(BusyServer, RaisesNothingAllDay) {
  const int minutes = std::getenv("GANGLION_FULL") != nullptr ? 24 * 60 : 6;
  Rehearsal live;
  Random random(3);
  for (int minute = 0; minute < minutes; ++minute) {
    nic::FrameStore traffic;
    TrafficWriter out(traffic, {}, random);
    write_background(out, 60);
    live.good = {};
    for (nic::Frame frame : traffic.frames()) {
      frame.time_ns += 60 * nic::kSecond * minute;
      live.good.add(frame);
    }
    live.run_until(60.0 * (minute + 1));
  }
  EXPECT_GT(live.of_good.sent, 3000 * minutes);
  EXPECT_EQ(story_of(live), "");
}

class RealLive : public test::RealCaptures {
 protected:
  // With no gap over ten seconds, since some captures jump by years.
  static void play(Rehearsal& live, const std::string& path) {
    const nic::FrameStore capture = test::load_capture(path);
    int64_t previous = 0;
    int64_t time = TrafficWriter::unix_ns(0);
    for (nic::Frame frame : capture.frames()) {
      time += std::min(frame.time_ns - std::exchange(previous, frame.time_ns), 10 * nic::kSecond);
      frame.time_ns = time;
      live.attack.add(frame);
    }
    live.run_until(seconds_between(TrafficWriter::unix_ns(0), time) + 5);
  }
};

TEST_F(RealLive, BenignCapturesRaiseNothing) {
  for (const std::string& path : all_in("benign")) {
    Rehearsal live;
    play(live, path);
    EXPECT_EQ(story_of(live), "") << path;
  }
}

TEST_F(RealLive, EachAttackIsOneConcernOfItsKind) {
  const std::map<std::string, std::string> kinds{
      {"CIC-DDoS-2019-SynFlood.pcap", "syn_flood"},
      {"amp.TCP.reflection.SYNACK.pcap", "tcp_reflection"},
      {"amp.UDP.snmp.src161.pcapng", "udp_amplification"},
      {"amp.dns.RRSIG.fragmented.pcap", "udp_amplification"},
      {"pkt.TCP.synflood.spoofed.pcap", "syn_flood"},
      {"arppoison.pcapng", "arp_spoofing"},
      {"dhcp_flood.pcap", "dhcp_flood"},
      {"dns-tunnel-iodine.pcap", "dns_tunnel"},
      {"hs-icmpScan.pcap", "host_sweep"},
      {"ps-tcp_syn.pcap", "port_scan"},
      {"sshguess.pcap", "password_guessing"},
      {"synscan.pcapng", "port_scan"}};
  for (const auto& [file, kind] : kinds) {
    Rehearsal live;
    play(live, path_of("attack/" + file));
    EXPECT_EQ(kinds_in(live), std::vector{kind}) << file << "\n" << story_of(live);
  }
}

}  // namespace
}  // namespace ganglion::agent
