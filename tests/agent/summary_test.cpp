// Perception, the planner and the twin on samples and on flow records.

#include "agent/fixtures.h"
#include "agent/perceive/export_perception.h"
#include "agent/reason/heuristic.h"
#include "agent/synthetic/benign.h"
#include "nic/telemetry/flow_fields.h"
#include "packets/exports.h"
#include "packets/packets.h"
#include "support/captures.h"

namespace ganglion::agent {
namespace {

using rules::Field;
namespace tcp = nic::tcp;

// Each packet that is written is a sample of one in 1,000.
class Samples : public HandWritten {
 protected:
  std::vector<Incident> incidents() {
    std::vector<nic::Frame> frames = store_.frames();
    for (nic::Frame& frame : frames) frame.weight = 1000;
    Perception perception;
    perception.observe(frames);
    return perception.finish();
  }

  nic::Packet segment(uint8_t flags) {
    nic::Packet p = out_.client_syn(443);
    p.tcp_flags = flags;
    return p;
  }

  // Each from another client, at random moments.
  void busy_server(double start, double seconds) {
    for (int index = 0; index < 40 * seconds; ++index) {
      out_.send(start + random_.unit() * seconds,
                segment(random_.pick<uint8_t>(
                    {tcp::kSyn, tcp::kRst, tcp::kAck, tcp::kAck, tcp::kAck | tcp::kPush})));
    }
  }
};

TEST_F(Samples, CountForTheirWeight) {
  steady(0, 10, 20, [&] { return reflected(123); });
  const Evidence e = incidents().at(0).evidence;
  EXPECT_EQ(e.basis, Basis::kSamples);
  EXPECT_EQ(e.packets, 200'000);
  EXPECT_NEAR(e.peak_packets_per_second, 20'000, 1100);
  EXPECT_NEAR(e.sources, 200, 10);
}

TEST_F(Samples, AHandfulIsNoIncident) {
  steady(0, 0.1, 80, [&] { return reflected(123); });
  EXPECT_TRUE(incidents().empty());
}

TEST_F(Samples, ABusyServerSeenOneWayIsQuietUntilItIsFlooded) {
  busy_server(0, 300);
  steady(0, 300, 40, [&] { return out_.inbound(nic::protocol::kUdp, 443, 1200); });
  EXPECT_TRUE(incidents().empty());
  steady(200, 5, 200, [&] { return segment(tcp::kSyn); });
  const std::vector<Incident> found = incidents();
  ASSERT_EQ(found.size(), 1);
  EXPECT_EQ(diagnose_by_rule(found[0].evidence), Diagnosis::kSynFlood);
  EXPECT_NE(choose_by_rule(Diagnosis::kSynFlood, make_plan(found[0])), Choice::kDrop);
}

TEST_F(Samples, OneTransferDoesNotHideAFlood) {
  const nic::Packet upload = segment(tcp::kAck);
  steady(0, 10, 300, [&] { return upload; });
  steady(5, 5, 20, [&] { return segment(tcp::kSyn); });
  EXPECT_EQ(incidents().size(), 1);
}

TEST_F(Samples, AnswersToAHostsOwnRequestsAreExpected) {
  steady(0, 60, 10, [&] { return reflected(161); });
  EXPECT_EQ(incidents().size(), 1);
  steady(0, 60, 10, [&] { return TrafficWriter::reversed(reflected(161)); });
  EXPECT_TRUE(incidents().empty());
}

TEST_F(Samples, ClearARuleOnlyWhenThereAreThousandsFromBeforeTheAttack) {
  const auto harm = [&] {
    return make_plan(incidents().at(0)).find(Choice::kDrop)->effect.normal_removed;
  };
  steady(200, 5, 40, [&] { return reflected(1900); });
  busy_server(150, 60);
  EXPECT_EQ(harm(), std::nullopt);
  busy_server(50, 100);
  EXPECT_EQ(harm(), 0);
}

TEST_F(Samples, LeaveNoWeightOnWholePacketsThatFollow) {
  write_background(out_, 20);
  Perception perception;
  perception.observe(test::sampled(store_, 10, 1).frames());
  store_ = {};
  steady(30, 2, 500, [&] { return reflected(123); });
  perception.observe(store_.frames());
  const Evidence e = perception.finish().at(0).evidence;
  EXPECT_EQ(e.basis, Basis::kPackets);
  EXPECT_EQ(e.packets, 1000);
}

class Records : public HandWritten {
 protected:
  void add(const nic::Packet& p, double start, double seconds, uint64_t packets,
           uint64_t size = 1000) {
    nic::FlowRecord flow{{.source = p.source,
                          .destination = p.destination,
                          .source_port = p.source_port,
                          .destination_port = p.destination_port,
                          .protocol = p.protocol,
                          .tcp_flags = p.tcp_flags},
                         TrafficWriter::unix_ns(start),
                         TrafficWriter::unix_ns(start + seconds),
                         packets,
                         packets * size};
    nic::derive_packet(flow);
    message_.records.push_back({.flows = {flow}});
  }

  void add_visitors(int count, double seconds) {
    for (int index = 0; index < count; ++index) {
      nic::Packet p = out_.client_syn(443);
      p.tcp_flags = tcp::kSyn | tcp::kAck | tcp::kPush | tcp::kFin;
      add(p, random_.unit() * seconds, 0.2, 10);
    }
  }

  std::vector<Incident> incidents() {
    ExportPerception perception;
    perception.observe(message_);
    return perception.finish();
  }

  nic::Export message_;
};

TEST_F(Records, AreJudgedByTheirRateAndNotTheirSize) {
  add(out_.inbound(nic::protocol::kIcmp, 0), 0, 1800, 270'000);
  EXPECT_TRUE(incidents().empty());
  add(out_.inbound(nic::protocol::kIcmp, 0), 2000, 30, 270'000);
  const Evidence e = incidents().at(0).evidence;
  EXPECT_NEAR(e.seconds, 30, 0.3);
  EXPECT_NEAR(e.peak_packets_per_second, 9000, 2000);
}

TEST_F(Records, OfTransfersBusyServicesAndAnsweredRequestsAreQuiet) {
  add(out_.inbound(nic::protocol::kUdp, 5201), 0, 10, 8'000'000);
  add_visitors(3000, 2);
  for (int index = 0; index < 1000; ++index) {
    add(out_.client_syn(443), index * 0.002, 0, 1, 60);
    const nic::Packet answer = reflected(161);
    add(answer, index * 0.002, 0, 1);
    add(TrafficWriter::reversed(answer), index * 0.002, 0, 1, 80);
  }
  EXPECT_TRUE(incidents().empty());
}

TEST_F(Records, OfAVictimsRepliesDoNotExcuseAFlood) {
  constexpr uint8_t kSynAck = tcp::kSyn | tcp::kAck;
  for (const auto& [flags, reply_flags, vector] :
       {std::tuple(tcp::kSyn, kSynAck, Vector::kSyn), {kSynAck, tcp::kRst, Vector::kSynAck}}) {
    message_ = {};
    for (int index = 0; index < 1000; ++index) {
      nic::Packet p = out_.client_syn(65000);
      p.tcp_flags = flags;
      add(p, index * 0.001, 0, 1, 44);
      p = TrafficWriter::reversed(p);
      p.tcp_flags = reply_flags;
      add(p, index * 0.001, 7, 4, 44);
    }
    const std::vector<Incident> found = incidents();
    ASSERT_EQ(found.size(), 1);
    EXPECT_EQ(found[0].evidence.lead(), vector);
    EXPECT_EQ(found[0].evidence.packets, 1000);
  }
}

TEST_F(Records, GiveRulesOnlyOnFieldsThatTheyHold) {
  add_visitors(100, 10);
  for (int index = 0; index < 2000; ++index) add(out_.client_syn(443), 5 + index * 0.001, 0, 1, 40);
  const Plan plan = make_plan(incidents().at(0));
  const Candidate& drop = *plan.find(Choice::kDrop);
  std::vector<Field> fields;
  for (const auto& condition : drop.rules.at(0).match.conditions) fields.push_back(condition.field);
  EXPECT_EQ(fields, (std::vector{Field::kProtocol, Field::kDestinationPort, Field::kTcpFlags}));
  // The visitors' records do not say which of their packets had which flags.
  EXPECT_EQ(drop.effect.normal_removed, std::nullopt);
  EXPECT_TRUE(drop.effect.locks_out);
  EXPECT_EQ(choose_by_rule(Diagnosis::kSynFlood, plan), Choice::kChallenge);
}

TEST_F(Records, ClearARuleOnlyIfTheyHoldItsFields) {
  const auto harm = [&] {
    return make_plan(incidents().at(0)).find(Choice::kDrop)->effect.normal_removed;
  };
  for (int index = 0; index < 500; ++index) add(reflected(1900), 5 + index * 0.002, 0, 1);
  EXPECT_EQ(harm(), std::nullopt);
  add_visitors(100, 10);
  EXPECT_EQ(harm(), 0);
  nic::Packet portless = out_.inbound(nic::protocol::kUdp, 0);
  portless.source_port = 0;
  add(portless, 1, 5, 50);
  EXPECT_EQ(harm(), std::nullopt);
}

using RealSamples = test::RealCaptures;

TEST_F(RealSamples, OfBenignTrafficRaiseNoIncident) {
  for (const std::string& path : all_in("benign")) {
    const nic::FrameStore traffic = test::load_capture(path);
    for (const uint32_t rate : {2, 10, 100, 1000}) {
      EXPECT_TRUE(incidents_in(test::sampled(traffic, rate, rate)).empty())
          << path << " 1:" << rate;
    }
  }
}

TEST_F(RealSamples, OfAnAttackShowItOrNothing) {
  constexpr int kSeeds = 5;
  for (const std::string& path : all_in("attack")) {
    const nic::FrameStore traffic = test::load_capture(path);
    const Evidence whole = incidents_in(traffic).at(0).evidence;
    for (const uint32_t rate : {100, 1000}) {
      SCOPED_TRACE(fmt::format("{} 1:{}", path, rate));
      int found = 0;
      for (int seed = 0; seed < kSeeds; ++seed) {
        for (const Incident& incident : incidents_in(test::sampled(traffic, rate, seed))) {
          EXPECT_EQ(diagnose_by_rule(incident.evidence), diagnose_by_rule(whole));
          EXPECT_TRUE(whole.target.contains(incident.evidence.target));
          ++found;
        }
      }
      EXPECT_TRUE(found == kSeeds || whole.packets / rate < 35) << found;
      fmt::print("{} 1:{}: {} of {}\n", path.substr(path.rfind('/') + 1), rate, found, kSeeds);
    }
  }
}

}  // namespace
}  // namespace ganglion::agent
