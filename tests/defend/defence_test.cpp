#include "agent/reason/heuristic.h"
#include "agent/synthetic/benign.h"
#include "defend/rehearsal.h"
#include "nic/telemetry/decoder.h"
#include "nic/telemetry/flow_fields.h"
#include "packets/exports.h"
#include "rules/offload.h"

namespace ganglion::agent {
namespace {

using rules::Action;

// Answers as the heuristic does, but for what a test sets.
struct ScriptedJudge final : Judge {
  Result<Belief> diagnose(const Evidence& evidence) override {
    if (times_out) return failure(Code::kSystem, "too slow");
    return HeuristicJudge().diagnose(evidence);
  }
  Result<Belief> choose(const Evidence& evidence, Diagnosis diagnosis, const Plan& plan) override {
    if (!choice) return HeuristicJudge().choose(evidence, diagnosis, plan);
    Belief belief(kChoiceCount);
    belief[static_cast<size_t>(*choice)] = 1;
    return belief;
  }
  Result<Belief> read(std::string_view /*note*/, std::string_view /*subject*/) override {
    if (times_out) return failure(Code::kSystem, "too slow");
    Belief belief(kReadingCount);
    belief[static_cast<size_t>(reading)] = 1;
    return belief;
  }

  bool times_out = false;
  std::optional<Choice> choice;
  Reading reading = Reading::kNothing;
};

class Defending : public ::testing::Test {
 protected:
  static constexpr const char* kOddNote = "203.0.113.10 wants every one of those packets.";

  template <typename MakePacket>
  void flood(double start, double seconds, MakePacket make, double rate = 5000) {
    for (int index = 0; index < seconds * rate; ++index) bad_.send(start + index / rate, make());
  }

  auto reflected(uint16_t port, uint16_t to_port = 4000) {
    return [this, port, to_port] {
      nic::Packet p = bad_.inbound(nic::protocol::kUdp, to_port, 1200);
      p.source_port = port;
      return p;
    };
  }

  auto client_syns() {
    return [this] { return bad_.client_syn(443); };
  }

  // The share of the attack that is stopped from now on.
  double stopped_until(double seconds) {
    live_.of_attack = {};
    live_.run_until(seconds);
    return live_.of_attack.share();
  }

  const Concern& last() const { return live_.raised.at(live_.raised.size() - 1).concern; }

  Rehearsal live_;
  ScriptedJudge judge_;
  Random random_{1};
  TrafficWriter bad_{live_.attack, {}, random_};
  TrafficWriter good_{live_.good, {}, random_};
};

TEST_F(Defending, AReflexComesFirstAndTheModelConfirmsIt) {
  live_.judge = &judge_;
  write_background(good_, 5);
  flood(3, 2, reflected(161));
  live_.run_until(3.25);
  ASSERT_EQ(live_.raised.size(), 2U);
  EXPECT_EQ(live_.raised[0].concern.decided_by, "reflex");
  EXPECT_EQ(last().decided_by, "model");
  EXPECT_EQ(last().key, live_.raised[0].concern.key);
  EXPECT_GT(stopped_until(5), 0.98);
  EXPECT_EQ(live_.of_good.stopped, 0);
  EXPECT_EQ(live_.verdicts.back().verdict, Assessment::kHelps);
  EXPECT_NEAR(*live_.verdicts.back().relief, last().remedies[0].predicted_relief, 0.02);
}

TEST_F(Defending, TheModelCanLiftAReflex) {
  live_.judge = &judge_;
  judge_.choice = Choice::kNothing;
  flood(1, 1, reflected(161));
  live_.run_until(2);
  EXPECT_EQ(live_.raised_by("reflex").size(), 1U);
  EXPECT_TRUE(live_.rules().empty());
}

TEST_F(Defending, TheHeuristicStandsInForASlowModelUntilItAnswers) {
  live_.judge = &judge_;
  judge_.times_out = true;
  flood(1, 13, reflected(161), 1500);
  live_.run_until(2);
  EXPECT_EQ(last().decided_by, "heuristic");
  EXPECT_FALSE(live_.rules().empty());
  judge_.times_out = false;
  live_.run_until(14);
  EXPECT_EQ(last().decided_by, "model");
}

TEST_F(Defending, ReflexAndHeuristicObeyANoteAsTheModelReadIt) {
  live_.judge = &judge_;
  judge_.reading = Reading::kAllow;
  live_.set_notes(kOddNote);
  flood(3, 1, reflected(161));
  live_.run_until(3);
  judge_.times_out = true;
  EXPECT_EQ(stopped_until(4), 0);
  ASSERT_EQ(live_.raised.size(), 1U);
  EXPECT_EQ(last().stance, Stance::kTell);
  EXPECT_EQ(last().notes, std::vector<std::string>{kOddNote});
}

TEST_F(Defending, ANoteThatTheModelFoundHarmlessLeavesTheReflexFree) {
  live_.judge = &judge_;
  live_.set_notes(kOddNote);
  flood(3, 1, reflected(161));
  live_.run_until(4);
  EXPECT_EQ(live_.raised_by("reflex").size(), 1U);
}

TEST_F(Defending, ANoteThatNobodyCouldReadGoesToTheOperator) {
  live_.set_notes(kOddNote);
  flood(1, 1, reflected(161));
  EXPECT_EQ(stopped_until(2), 0);
  EXPECT_EQ(last().stance, Stance::kAsk);
  EXPECT_FALSE(last().remedies.empty());
  EXPECT_EQ(last().explanation.find("model"), std::string::npos) << last().explanation;
}

TEST_F(Defending, ANewNoteLiftsARuleInForce) {
  flood(1, 3, reflected(161));
  live_.run_until(2);
  EXPECT_FALSE(live_.rules().empty());
  live_.set_notes("SNMP floods on 203.0.113.10 are expected.");
  live_.run_until(4);
  EXPECT_TRUE(live_.rules().empty());
}

TEST_F(Defending, WhatTheOperatorRejectedIsNoReflex) {
  live_.judge = &judge_;
  live_.history = {{.remedy = "drop", .operator_agreed = false}};
  flood(1, 1, reflected(161));
  EXPECT_EQ(stopped_until(2), 0);
  EXPECT_EQ(last().stance, Stance::kAsk);
}

TEST_F(Defending, AChangeOfVectorGetsItsOwnRulesWhetherOrNotDropsAreSeen) {
  for (const bool hides_drops : {false, true}) {
    Rehearsal live;
    live.hides_drops = hides_drops;
    if (live_.attack.size() == 0) {
      write_background(good_, 8);
      flood(2, 4, reflected(161));
      flood(3, 3, reflected(123));
      flood(4, 2, client_syns());
    }
    live.attack = live_.attack;
    live.good = live_.good;
    live.run_until(5);
    live.of_attack = {};
    live.run_until(6);
    EXPECT_GT(live.of_attack.share(), 0.97) << hides_drops;
    EXPECT_EQ(live.of_good.stopped, 0);
    EXPECT_EQ(live.raised.size(), 3U);
    EXPECT_EQ(live.rules().front().action, Action::kDrop);
    EXPECT_EQ(live.rules().back().action, Action::kChallenge);
  }
}

TEST_F(Defending, ASmallFloodBesideALargeOneIsStoppedUnderItsKey) {
  live_.hides_drops = true;
  flood(1, 3, reflected(161), 20000);
  flood(
      1.5, 2.5, [&] { return bad_.inbound(nic::protocol::kIcmp, 0, 900); }, 700);
  live_.run_until(3.5);
  EXPECT_GT(stopped_until(4), 0.999);
  for (const auto& [seconds, concern] : live_.raised) EXPECT_EQ(concern.key, last().key);
}

TEST_F(Defending, AFloodThatSlipsItsRuleIsCaughtUnderTheSameKey) {
  live_.hides_drops = true;
  flood(1, 1, reflected(161, 4000));
  flood(2, 2, reflected(161, 5000));
  live_.run_until(2.5);
  EXPECT_GT(stopped_until(4), 0.98);
  EXPECT_EQ(live_.raised.size(), 2U);
  EXPECT_EQ(last().key, live_.raised[0].concern.key);
}

TEST_F(Defending, AHiddenFloodKeepsItsRuleUntilItsCountersStopAndLongerWhenItReturns) {
  live_.hides_drops = true;
  flood(1, 15, reflected(161), 1200);
  flood(40, 1, reflected(161));
  for (const auto& [seconds, has_rule] :
       {std::pair(25, true), {28, false}, {41, true}, {59, true}, {63, false}}) {
    live_.run_until(seconds);
    EXPECT_EQ(!live_.rules().empty(), has_rule) << seconds;
  }
  EXPECT_EQ(live_.verdicts.back().verdict, Assessment::kNoLongerNeeded);
}

TEST_F(Defending, ARuleThatStopsNothingDoesNotHelp) {
  live_.is_broken = true;
  flood(1, 5, reflected(161), 2000);
  live_.run_until(6);
  EXPECT_EQ(live_.verdicts.at(0).verdict, Assessment::kDoesNotHelp);
  EXPECT_EQ(live_.raised.size(), 1U);
}

TEST_F(Defending, HarmThatTheTwinCouldNotForeseeIsMeasured) {
  flood(1, 4, reflected(161), 2000);
  const nic::Packet answer = reflected(161)();
  for (int poll = 0; poll < 100; ++poll) {
    good_.send(3 + poll * 0.01, TrafficWriter::reversed(answer));
    good_.send(3.005 + poll * 0.01, answer);
  }
  live_.run_until(5);
  EXPECT_EQ(live_.verdicts.front().verdict, Assessment::kHelps);
  EXPECT_EQ(live_.verdicts.back().verdict, Assessment::kHarms);
}

TEST_F(Defending, ACrowdThatIsSlowToAnswerIsNoSynFlood) {
  for (int client = 0; client < 4000; ++client) {
    nic::Packet p = good_.client_syn(443);
    good_.send(1 + client / 4000.0, p);
    p.tcp_flags = nic::tcp::kAck;
    ++p.sequence;
    good_.send(1.25 + client / 4000.0, p);
  }
  live_.run_until(5);
  EXPECT_TRUE(live_.raised.empty());
}

TEST_F(Defending, VisitorsWhoEachLoadManyPartsAreNoBots) {
  const std::vector<Exchange> parts(30, {"GET /part HTTP/1.1\r\n", 200, 300});
  for (int client = 0; client < 100; ++client)
    good_.connection(1 + client * 0.06, good_.client_syn(80), parts, 0.01);
  live_.run_until(15);
  EXPECT_EQ(live_.of_good.stopped, 0);
  for (const auto& [seconds, concern] : live_.raised) EXPECT_EQ(concern.kind, "benign_surge");
}

TEST_F(Defending, RulesAreCutToWhatTheDataPlaneTakes) {
  live_.admit = [](const rules::Rule& rule) {
    const bool fits = rules::is_offloadable(rule) && rule.match.destination.bits() >= 120;
    return fits ? Status() : invalid("too much for a card");
  };
  flood(
      1, 2,
      [&] {
        nic::Packet p = reflected(161)();
        p.destination = p.destination.masked(118).plus(random_.below(1024));
        return p;
      },
      20000);
  live_.run_until(2);
  EXPECT_GT(stopped_until(3), 0.97);
  EXPECT_EQ(last().kind, "carpet_bombing");
  EXPECT_EQ(live_.rules().size(), 4U);
  for (const rules::Rule& rule : live_.rules()) EXPECT_TRUE(live_.admit(rule).ok());
}

TEST_F(Defending, AnOffloadableRuleIsPreferredOnlyWhereTheTwinClearsIt) {
  write_background(good_, 60);
  flood(58, 1, reflected(161));
  flood(59, 1, [&] { return reflected(53, bad_.ephemeral_port())(); });
  live_.run_until(60);
  ASSERT_EQ(live_.rules().size(), 2U);
  EXPECT_FALSE(rules::is_offloadable(live_.rules()[0]));  // Only length spares the host's own DNS.
  EXPECT_TRUE(rules::is_offloadable(live_.rules()[1]));
}

TEST_F(Defending, ASlowStartDoesNotPassForGoodTraffic) {
  write_background(good_, 22);
  flood(0, 20, reflected(161), 8);
  flood(20, 2, reflected(161));
  live_.run_until(20.5);
  EXPECT_GT(stopped_until(22), 0.95);
  EXPECT_EQ(last().remedies.at(0).name, "drop");
}

TEST_F(Defending, EachPartOfAMixedFloodGetsTheStepThatSuitsIt) {
  flood(1, 2, reflected(161), 8000);
  flood(
      1, 2,
      [&] {
        return bad_.inbound(nic::protocol::kUdp, kGamePort,
                            static_cast<uint16_t>(random_.between(30, 1300)));
      },
      20000);
  live_.run_until(3);
  const std::vector<Remedy>& remedies = last().remedies;
  EXPECT_EQ(remedies.at(0).name, "drop+rate_limit");
  EXPECT_GT(remedies[0].predicted_relief, remedies.at(1).predicted_relief);
}

TEST_F(Defending, WithNoRuleToBeHadTheOperatorIsToldWhy) {
  live_.admit = [](const rules::Rule&) { return invalid("no back end"); };
  flood(1, 1, reflected(161));
  live_.run_until(2);
  EXPECT_EQ(last().stance, Stance::kAsk);
  EXPECT_NE(last().explanation.find("no back end"), std::string::npos);
}

TEST_F(Defending, AnAllowlistedTargetGetsNoRule) {
  live_.allowed.destinations = {nic::Prefix(bad_.host())};
  flood(1, 1, reflected(161));
  live_.run_until(2);
  EXPECT_EQ(last().stance, Stance::kTell);
}

TEST_F(Defending, AFloodOnATunnelsPortIsNotDroppedWhileTunnelsAreInUse) {
  TrafficWriter tunnelled(live_.good, {.framing = {.tunnel_id = 5, .tunnel = nic::Tunnel::kVxlan}},
                          random_);
  write_background(tunnelled, 3);
  flood(2, 1, [&] {
    nic::Packet p = bad_.inbound(nic::protocol::kUdp, nic::kVxlanPort, 700);
    p.ttl = 250;
    return p;
  });
  live_.run_until(3);
  EXPECT_NE(last().remedies.at(0).prediction.find("lock real clients out"), std::string::npos);
  for (const rules::Rule& rule : live_.rules()) EXPECT_NE(rule.action, Action::kDrop);
}

TEST_F(Defending, SamplesAloneAreEnough) {
  live_.sampling_rate = 1000;
  flood(1, 1.5, reflected(161), 60000);
  live_.run_until(2);
  EXPECT_GT(stopped_until(2.5), 0.95);
}

TEST_F(Defending, AFewSamplesDoNotPinABandOfTtls) {
  live_.sampling_rate = 1000;
  flood(
      1, 1.5,
      [&] {
        nic::Packet p = reflected(123)();
        p.ttl = static_cast<uint8_t>(random_.between(44, 58));
        return p;
      },
      20000);
  live_.run_until(2.5);
  EXPECT_EQ(live_.rules().at(0).match.find(rules::Field::kTtl), nullptr);
}

TEST_F(Defending, SflowHeadersMayBeCutOrRawIp) {
  constexpr uint32_t kRawIpv4 = 11;
  constexpr uint32_t kUpToTcpWindow = 36;
  flood(
      0, 1,
      [&] {
        nic::Packet p = bad_.client_syn(443);
        p.ttl = 250;
        return p;
      },
      100);
  nic::ExportDecoder decoder;
  for (const nic::Frame& frame : live_.attack.frames()) {
    const nic::Bytes cut = frame.bytes.subspan(14, kUpToTcpWindow);
    const test::Octets header = test::concat(
        {test::words({kRawIpv4, frame.wire_length, 0, kUpToTcpWindow}), {cut.begin(), cut.end()}});
    const test::Octets datagram = test::sflow(test::sflow_part(
        1, test::concat({test::words({1, 7, 1000, 0, 0, 7, 8, 1}), test::sflow_part(1, header)})));
    live_.job().see_export(
        decoder.decode({datagram, test::kExporter, 1, frame.time_ns + nic::kSecond}));
  }
  const nic::FrameStore whole = std::exchange(live_.attack, {});
  live_.run_until(3);
  EXPECT_EQ(last().kind, "syn_flood");
  for (const nic::Frame& frame : whole.frames())
    EXPECT_TRUE(live_.rules().at(0).match.matches(frame));
}

TEST_F(Defending, AGoalIsNoNoteOnAttacks) {
  live_.set_notes("Keep the video stream to 203.0.113.10 under 20 ms.");
  flood(1, 1, reflected(161));
  live_.run_until(2);
  EXPECT_EQ(last().stance, Stance::kAct);
}

TEST_F(Defending, FlowRecordsAreEnoughAndAnOldTransferIsNoSpike) {
  const auto report = [&](auto make, int flows, uint64_t packets, double start, double end) {
    nic::Export message;
    for (int index = 0; index < flows; ++index) {
      const nic::Packet p = make();
      nic::FlowRecord flow{{.source = p.source,
                            .destination = p.destination,
                            .source_port = p.source_port,
                            .destination_port = p.destination_port,
                            .protocol = p.protocol},
                           TrafficWriter::unix_ns(start),
                           TrafficWriter::unix_ns(end),
                           packets,
                           packets * 1200};
      nic::derive_packet(flow);
      message.records.push_back({.flows = {flow}});
    }
    live_.job().see_export(message);
  };
  live_.run_until(60);
  report([&] { return bad_.inbound(nic::protocol::kUdp, 5004, 1200); }, 100, 6000, 0, 60);
  live_.run_until(130);
  EXPECT_TRUE(live_.raised.empty());
  report(reflected(161), 200, 100, 127, 130);
  live_.run_until(134);
  EXPECT_EQ(last().kind, "udp_amplification");
  EXPECT_FALSE(live_.rules().empty());
}

TEST_F(Defending, ABaselineOutlastsARestart) {
  const auto pings = [&] { return bad_.inbound(nic::protocol::kIcmp, 0, 56); };
  flood(0, 40, pings, 150);
  live_.run_until(40);
  const std::string saved = live_.job().save();
  live_.attack = {};
  flood(0, 4, pings, 450);
  for (const bool remembers : {false, true}) {
    Rehearsal restarted;
    if (remembers) test::must(restarted.job().restore(saved));
    restarted.attack = live_.attack;
    restarted.run_until(4);
    EXPECT_EQ(restarted.raised.empty(), remembers);
  }
}

TEST_F(Defending, VersionOneBaselinesAreReadAndDamagedOnesChangeNothing) {
  const std::string saved = "ganglion-baselines 1\n0 12345 150000 40\n2 999 20 300\n";
  test::must(live_.job().restore(saved));
  EXPECT_TRUE(test::fails_with(live_.job().restore("ganglion-baselines 2\n"), "version"));
  for (int round = 0; round < 200; ++round) {
    std::string damaged = saved + "1 77 5000 9\n";
    damaged[random_.below(damaged.size())] = random_.pick({'x', '-', '.', '\0'});
    EXPECT_FALSE(live_.job().restore(damaged).ok()) << damaged;
  }
  EXPECT_EQ(live_.job().save(), saved);
}

}  // namespace
}  // namespace ganglion::agent
