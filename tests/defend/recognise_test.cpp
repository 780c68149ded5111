// What another agent's verified rules change, and what they must not.

#include "agent/reason/heuristic.h"
#include "agent/synthetic/benign.h"
#include "agent/synthetic/scenario.h"
#include "defend/rehearsal.h"
#include "rules/filter_parser.h"

namespace ganglion::agent {
namespace {

Suggestion suggesting(std::string_view kind, const std::string& filter) {
  const auto match = test::must(rules::parse_filter("dst host 198.51.100.7 and " + filter));
  return {"far", 7, std::string(kind), {{.match = match}}};
}

struct FleetRehearsal final : Rehearsal {
  explicit FleetRehearsal(std::vector<Suggestion> known)
      : held(std::make_shared<const std::vector<Suggestion>>(std::move(known))) {
    judge = &heuristic;
  }
  Suggestions suggestions() override { return held; }

  // NTP answers from the third second on, beside a server's usual traffic.
  const Raised& meet_flood(double rate) {
    Random random(1);
    TrafficWriter usual(good, {}, random);
    write_background(usual, 5);
    TrafficWriter out(attack, {}, random);
    for (int index = 0; index < 2 * rate; ++index) {
      nic::Packet packet = out.inbound(nic::protocol::kUdp, 4000, 1200);
      packet.source_port = 123;
      out.send(3 + index / rate, packet);
    }
    run_until(5);
    return raised.at(0);
  }

  Suggestions held;
  HeuristicJudge heuristic;
};

Suggestion against_ntp() {
  return suggesting("udp_amplification", "udp src port 123 and udp dst port 4000");
}

TEST(Recognising, AKnownFloodIsMetSoonerWithRulesOfThisSitesOwn) {
  for (const double rate : {600, 10000}) {
    FleetRehearsal alone({});
    FleetRehearsal told({against_ntp()});
    const Rehearsal::Raised& first = told.meet_flood(rate);
    EXPECT_LT(first.seconds, alone.meet_flood(rate).seconds - (rate < 1000 ? 0.3 : 0.04));
    EXPECT_EQ(first.concern.decided_by, "reflex");
    EXPECT_EQ(first.concern.recognised_from, "far");
    EXPECT_EQ(told.raised.back().concern.decided_by, "model");
    EXPECT_EQ(told.rules().at(0).match.destination.to_string(), "203.0.113.10");
    EXPECT_GT(told.of_attack.share(), alone.of_attack.share());
    EXPECT_EQ(told.of_good.stopped, 0);
  }
}

TEST(Recognising, ASuggestionThatFailsTheTwinChangesNothing) {
  const double usual = FleetRehearsal({}).meet_flood(600).seconds;
  // The second would keep the host from asking for the time.
  for (const char* filter : {"udp", "udp src port 123", "udp src port 161"}) {
    FleetRehearsal told({suggesting("udp_amplification", filter)});
    const Rehearsal::Raised& first = told.meet_flood(600);
    EXPECT_EQ(first.seconds, usual) << filter;
    EXPECT_EQ(first.concern.recognised_from, "") << filter;
  }
}

TEST(Recognising, ANoteHoldsAgainstTheFleet) {
  FleetRehearsal told({against_ntp()});
  told.set_notes("Never block traffic to 203.0.113.10.");
  EXPECT_EQ(told.meet_flood(600).concern.stance, Stance::kTell);
  EXPECT_EQ(told.of_attack.stopped, 0);
}

TEST(Recognising, NoSuggestionDrawsARuleOnBenignTraffic) {
  std::vector<Suggestion> everything;
  for (size_t kind = 0; kind < kDiagnosisCount; ++kind) {
    for (const char* filter : {"tcp dst port 443", "tcp dst port 80", "tcp", "udp", "icmp"})
      everything.push_back(suggesting(words(static_cast<Diagnosis>(kind)).name, filter));
  }
  for (uint64_t seed = 0; seed < 4; ++seed) {
    Scenario scenario = generate_scenario({Diagnosis::kBenignSurge, seed});
    FleetRehearsal told(everything);
    told.attack = std::move(scenario.event);
    told.good = std::move(scenario.background);
    told.run_until(seconds_between(TrafficWriter::unix_ns(0), told.attack.frames().back().time_ns));
    for (const auto& [seconds, concern] : told.raised) EXPECT_EQ(concern.stance, Stance::kTell);
    EXPECT_GT(told.of_attack.sent, 100);
  }
}

// Their handshakes end after the first look, so only waiting tells them from a flood.
TEST(Recognising, ASuddenCrowdIsNotTakenForAKnownSynFlood) {
  Suggestion syns = suggesting("syn_flood", "tcp dst port 443");
  syns.rules[0].action = rules::Action::kChallenge;
  FleetRehearsal told({syns});
  Random random(1);
  TrafficWriter out(told.good, {}, random);
  for (int index = 0; index < 4000; ++index) {
    const double time = 1 + index / 4000.0;
    nic::Packet packet = out.client_syn(443);
    out.send(time, packet);
    ++packet.sequence;
    packet.acknowledgement = static_cast<uint32_t>(random.next());
    packet.tcp_flags = nic::tcp::kSyn | nic::tcp::kAck;
    out.send(time + 0.001, TrafficWriter::reversed(packet));
    ++packet.acknowledgement;
    packet.tcp_flags = nic::tcp::kAck;
    out.send(time + 0.2, packet);
  }
  told.run_until(4);
  for (const auto& [seconds, concern] : told.raised) EXPECT_EQ(concern.stance, Stance::kTell);
  EXPECT_EQ(told.of_good.sent, 12000);
}

}  // namespace
}  // namespace ganglion::agent
