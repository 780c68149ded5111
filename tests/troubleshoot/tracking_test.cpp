#include <gtest/gtest.h>

#include "agent/troubleshoot/case_book.h"
#include "agent/troubleshoot/fault_tracker.h"
#include "troubleshoot/script.h"

namespace ganglion::test {
namespace {

using Keys = std::vector<std::string>;

// The parameter is true for IPv4.
class FaultTracking : public ::testing::TestWithParam<bool> {
 protected:
  // A second of sound traffic, then six with the mishap.
  Keys after(const Mishap& mishap) {
    for (int count = 0; count < 70; ++count)
      script.fetch(count * 0.1, count < 10 ? Mishap() : mishap);
    return script.faults();
  }
  Keys after_look_ups(double delay, uint8_t code = 0) {
    for (int count = 0; count < 50; ++count) {
      script.look_up(count * 0.2, count < 10 ? 0.01 : delay, count < 10 ? 0 : code);
    }
    return script.faults();
  }
  Keys at_server(const std::string& kind, const std::string& port = "") const {
    return {kind + " " + script.server.to_string() + port};
  }
  void flood(uint8_t flags, bool is_spoofed, double seconds) {
    for (int count = 0; count < 20000; ++count) {
      nic::Packet packet = script.to_server(nic::protocol::kTcp, is_spoofed ? 80 : 100 + count / 2);
      if (is_spoofed) packet.source = script.client.plus(random.between(10, 1 << 24));
      packet.tcp_flags = flags;
      packet.window = 0;
      packet.sequence = random.next();
      script.send(count * seconds / 20000, packet);
      if (is_spoofed) continue;
      std::swap(packet.source, packet.destination);
      std::swap(packet.source_port, packet.destination_port);
      packet.tcp_flags = nic::tcp::kRst | nic::tcp::kAck;
      packet.acknowledgement = packet.sequence + 1;
      script.send(count * seconds / 20000 + 1e-5, packet);
    }
  }

  Script script{GetParam()};
  Random random{1};
};

INSTANTIATE_TEST_SUITE_P(BothVersions, FaultTracking, ::testing::Bool());

TEST_P(FaultTracking, NamesLossBeyondTheCapture) {
  EXPECT_EQ(after({.resends = true}), at_server("path_loss"));
}

TEST_P(FaultTracking, NamesLossBeforeTheCapture) {
  EXPECT_EQ(after({.fills_hole = true}), at_server("path_loss"));
}

TEST_P(FaultTracking, NamesAFullBottleneckByLossWithDelay) {
  for (int count = 0; count < 20; ++count) script.fetch(count * 0.1 - 2);
  EXPECT_EQ(after({.resends = true, .round_trip = 0.15}), at_server("full_bottleneck"));
}

TEST_P(FaultTracking, NamesABlackHole) {
  EXPECT_EQ(after({.black_hole = true}), at_server("mtu_black_hole"));
}

TEST_P(FaultTracking, BlamesTheStalledEnd) {
  EXPECT_EQ(after({.stalls = true}), Keys{"stalled_receiver " + script.client.to_string()});
}

TEST_P(FaultTracking, NamesAServiceThatRefuses) {
  EXPECT_EQ(after({.refused = true}), at_server("dead_service", " port 80"));
}

TEST_P(FaultTracking, NamesASilentServiceFromOneDirection) {
  script.copies = [&](const nic::Packet& packet) { return packet.source == script.client; };
  EXPECT_EQ(after({.unanswered = true}), at_server("dead_service", " port 80"));
}

TEST_P(FaultTracking, NamesALongPath) {
  EXPECT_EQ(after({.round_trip = 0.7}), at_server("high_latency"));
}

TEST_P(FaultTracking, NamesASlowServer) {
  EXPECT_EQ(after({.thinking = 0.9}), at_server("slow_server", " port 80"));
}

TEST_P(FaultTracking, NamesRepeatedOutages) {
  for (int count = 0; count < 160; ++count) {
    const bool is_down = count % 40 >= 24;
    script.copies = [&](const nic::Packet& packet) {
      return !is_down || packet.tcp_flags == nic::tcp::kSyn;
    };
    script.fetch(count * 0.05);
  }
  EXPECT_EQ(script.faults(), at_server("flapping_link"));
}

TEST_P(FaultTracking, NamesASlowDnsServer) {
  EXPECT_EQ(after_look_ups(0.8), at_server("dns_failure", " port 53"));
}

TEST_P(FaultTracking, NamesADeadDnsServer) {
  EXPECT_EQ(after_look_ups(-1), at_server("dns_failure", " port 53"));
}

TEST_P(FaultTracking, NamesADnsServerThatFails) {
  EXPECT_EQ(after_look_ups(0.01, 2), at_server("dns_failure", " port 53"));
}

TEST_P(FaultTracking, TakesAMissingNameForAnAnswer) { EXPECT_EQ(after_look_ups(0.01, 3), Keys()); }

TEST_P(FaultTracking, TellsAConflictFromAFailover) {
  script.claim(0, 1, true);
  script.claim(5, 2, false);
  script.claim(6, 2, true);
  EXPECT_EQ(script.faults(), Keys());
  script.claim(9, 1, false);
  EXPECT_EQ(script.faults(), at_server("address_conflict"));
}

TEST_P(FaultTracking, NamesTwoAnswersToOneRequest) {
  script.claim(0, 1, true);
  script.claim(0.001, 2, true);
  EXPECT_EQ(script.faults(), at_server("address_conflict"));
}

TEST_P(FaultTracking, IgnoresReordering) { EXPECT_EQ(after({.reorders = true}), Keys()); }

TEST_P(FaultTracking, IgnoresAMirrorsCopies) {
  script.copies = [](const nic::Packet&) { return 2; };
  after_look_ups(0.01);
  EXPECT_EQ(after({}), Keys());
}

TEST_P(FaultTracking, SeesLossThroughAMirrorsCopies) {
  script.copies = [](const nic::Packet&) { return 2; };
  EXPECT_EQ(after({.resends = true}), at_server("path_loss"));
}

TEST_P(FaultTracking, IgnoresWhatTheCaptureDropped) {
  script.copies = [&](const nic::Packet&) { return random.chance(0.8); };
  after_look_ups(0.01);
  EXPECT_EQ(after({}), Keys());
}

TEST_P(FaultTracking, IgnoresAOneWayCapture) {
  for (const nic::Address seen : {script.client, script.server}) {
    script.store = {};
    script.copies = [&](const nic::Packet& packet) { return packet.source == seen; };
    after_look_ups(0.01);
    EXPECT_EQ(after({}), Keys());
  }
}

TEST_P(FaultTracking, IgnoresScansAndFloodsAndSeesLossBeneathThem) {
  flood(nic::tcp::kSyn, false, 7);
  flood(nic::tcp::kSyn, true, 7);
  flood(nic::tcp::kAck, true, 7);
  EXPECT_EQ(script.faults(), Keys());
  EXPECT_EQ(after({.resends = true}), at_server("path_loss"));
}

TEST_P(FaultTracking, LooksOnlyAtProtectedTraffic) {
  after({.resends = true});
  after_look_ups(0.8);
  for (const uint64_t offset : {0, 1000}) {
    agent::FaultTracker tracker({nic::Prefix(script.client.plus(offset))}, 1);
    for (const nic::Frame& frame : script.store.frames()) tracker.see(frame);
    EXPECT_EQ(tracker.end_slice(0).size(), offset == 0 ? 2 : 0);
  }
}

TEST_P(FaultTracking, SurvivesDamagedFrames) {
  after({.resends = true, .stalls = true});
  after_look_ups(0.8);
  for (int count = 0; count < 200; ++count) script.claim(count * 0.03, count % 3, count % 2 == 0);
  agent::FaultTracker tracker({}, 1);
  for (int round = 0; round < 20; ++round) {
    for (nic::Frame frame : script.store.frames()) {
      std::vector<uint8_t> bytes(frame.bytes.begin(), frame.bytes.end());
      bytes[random.below(bytes.size())] = random.next();
      bytes.resize(random.chance(0.2) ? random.below(bytes.size()) : bytes.size());
      bytes.shrink_to_fit();
      frame.bytes = bytes;
      tracker.see(frame);
    }
    const size_t services = tracker.end_slice(script.store.frames().back().time_ns).size();
    EXPECT_GT(services, 0);
    EXPECT_LE(services, agent::Ledger::kMaxServices);
  }
}

TEST(FaultTables, KeepRoomForTroubleAndCountTheRest) {
  agent::Ledger ledger;
  agent::CaseBook book;
  for (uint32_t slice = 0; slice < 4; ++slice) {
    for (uint32_t host = 0; host < 10000; ++host) {
      ledger.count({nic::Address::v4(slice << 16 | host), 80}, {}, agent::SliceTally::kSegments);
    }
    ledger.count({nic::Address::v4(1 << 24), 80}, {}, agent::SliceTally::kRefusals,
                 slice < 2 ? 0 : 5);
    book.add(ledger.take(), slice * agent::kFaultSlice);
  }
  EXPECT_GT(ledger.left_out(), 0);
  EXPECT_GT(book.left_out(), 0);
  EXPECT_EQ(book.suspects(agent::Proof::kRepeated, nic::kSecond).size(), 1);
}

}  // namespace
}  // namespace ganglion::test
