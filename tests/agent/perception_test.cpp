#include "agent/fixtures.h"
#include "agent/perceive/payload.h"
#include "agent/synthetic/benign.h"
#include "nic/packet/builder.h"

namespace ganglion::agent {
namespace {

using nic::kSecond;
using Perceiving = HandWritten;

TEST_F(Perceiving, ABusyServiceIsNoSynFlood) {
  const Exchange exchange{"", 100, 100};
  for (int index = 0; index < 5000; ++index)
    out_.connection(index * 1e-4, out_.client_syn(7000), {&exchange, 1}, 0);
  EXPECT_TRUE(incidents_in(store_).empty());
}

TEST_F(Perceiving, AFastOneWayVpnIsNoFlood) {
  const nic::Packet p = out_.inbound(nic::protocol::kUdp, 51820, 1400);
  for (int index = 0; index < 30000; ++index) out_.send(index * 1e-5, p, out_.noise(16));
  EXPECT_TRUE(incidents_in(store_).empty());
}

TEST_F(Perceiving, PulsesAreOneIncidentUntilAMinuteIsQuiet) {
  for (const double start : {0, 20, 40}) steady(start, 0.1, 5000, [&] { return reflected(123); });
  EXPECT_NEAR(only_incident().evidence.packets, 1500, 1);
  steady(140, 0.1, 5000, [&] { return reflected(123); });
  EXPECT_EQ(incidents_in(store_).size(), 2U);
}

TEST_F(Perceiving, ALiveFloodIsToldOnceEvenIfNoPacketFollowsIt) {
  steady(0, 0.1, 5000, [&] { return reflected(123); });
  Perception perception;
  perception.observe(store_.frames());
  EXPECT_FALSE(perception.look(TrafficWriter::unix_ns(0.2)));
  EXPECT_EQ(perception.look(TrafficWriter::unix_ns(1.2)).value().evidence.target,
            nic::Prefix(out_.host()));
  for (const double later : {1.3, 10.0, 100.0})
    EXPECT_FALSE(perception.look(TrafficWriter::unix_ns(later)));
  EXPECT_EQ(perception.finish().size(), 1U);
}

TEST_F(Perceiving, SeveralVectorsAtOnceAreOneIncident) {
  steady(0, 1, 3000, [&] { return reflected(123); });
  steady(0, 1, 2000, [&] { return out_.client_syn(80); });
  const Evidence evidence = only_incident().evidence;
  ASSERT_EQ(evidence.parts.size(), 2U);
  EXPECT_EQ(evidence.parts[0].reflector_port, 123);
  EXPECT_NEAR(evidence.parts[1].share, 0.4, 0.01);
  EXPECT_NEAR(evidence.sources, 5000, 400);
}

TEST_F(Perceiving, TheVictimsRepliesAreNoSecondIncident) {
  const nic::Packet flood = out_.inbound(nic::protocol::kUdp, 9, 500);
  nic::Packet unreachable = TrafficWriter::reversed(flood);
  unreachable.protocol = nic::protocol::kIcmp;
  unreachable.type = 3;
  for (int index = 0; index < 4000; ++index) out_.send(index / 4000.0, flood, "unchanging");
  steady(0, 1, 1000, [&] { return unreachable; });
  EXPECT_EQ(only_incident().evidence.target, nic::Prefix(out_.host()));
}

TEST_F(Perceiving, AStreamThatItsTargetRefusesIsAFlood) {
  const nic::Packet stream = out_.inbound(nic::protocol::kUdp, 9, 500);
  for (int index = 0; index < 4000; ++index) out_.send(index / 4000.0, stream, out_.noise(16));
  EXPECT_TRUE(incidents_in(store_).empty());
  nic::Packet unreachable{stream.destination, stream.source, {}};
  unreachable.protocol = nic::protocol::kIcmp;
  unreachable.type = unreachable.code = 3;
  unreachable.payload_length = 28;
  const std::vector<uint8_t> quote = nic::build_frame(stream).bytes;
  out_.send(0.01, unreachable, std::string(quote.begin() + 14, quote.end()));
  EXPECT_EQ(only_incident().evidence.lead(), Vector::kUdp);
}

TEST_F(Perceiving, ABusySitesRequestsAreNotSweptIntoAFlood) {
  write_web_surge(out_, 0.001);
  steady(0, 2, 2000, [&] { return reflected(123); });
  const std::vector<Incident> incidents = incidents_in(store_);
  ASSERT_EQ(incidents.size(), 2U);
  for (const Incident& incident : incidents) EXPECT_EQ(incident.evidence.parts.size(), 1U);
}

TEST_F(Perceiving, ALearnedBaselineRaisesTheBar) {
  const auto syslog = [&] { return out_.inbound(nic::protocol::kUdp, 514, 100); };
  steady(40, 4, 1200, syslog);
  EXPECT_FALSE(only_incident().evidence.baseline_packets_per_second);
  steady(0, 40, 400, syslog);
  EXPECT_TRUE(incidents_in(store_).empty());
  steady(44, 1, 9000, syslog);
  EXPECT_NEAR(only_incident().evidence.baseline_packets_per_second.value_or(0), 450, 100);
}

TEST_F(Perceiving, OnlyProtectedAddressesCount) {
  steady(0, 0.1, 5000, [&] { return reflected(123); });
  EXPECT_EQ(incidents_in(store_, {nic::Prefix(out_.host(), 120)}).size(), 1U);
  EXPECT_TRUE(incidents_in(store_, {nic::Prefix(out_.host().plus(1))}).empty());
}

TEST_F(Perceiving, AFailoverIsNoArpSpoofing) {
  nic::Packet announcement{.source = out_.host(),
                           .destination = out_.host(),
                           .type = 2,
                           .is_arp = true,
                           .to_group_mac = true};
  for (int second = 0; second < 10; ++second) {
    announcement.source_mac = {2, 0, 0, 0, 0, static_cast<uint8_t>(second / 5)};
    out_.send(second, announcement);
  }
  EXPECT_TRUE(incidents_in(store_).empty());
}

TEST_F(Perceiving, WildClocksNeitherHideNorSplitAFlood) {
  steady(0, 1, 3000, [&] { return reflected(123); });
  std::vector<nic::Frame> frames = store_.frames();
  for (size_t index = 0; index < frames.size(); index += 3)
    frames[index].time_ns -= 100'000'000 * kSecond;
  Perception perception;
  perception.observe(frames);
  const std::vector<Incident> incidents = perception.finish();
  ASSERT_EQ(incidents.size(), 1U);
  EXPECT_NEAR(incidents[0].evidence.packets, 3000, 5);
  EXPECT_GT(perception.counters().clock_jumps, 1000U);
}

TEST_F(Perceiving, CountsWhatItHasNoRoomFor) {
  for (uint32_t host = 0; host < 300; ++host) {
    steady(0, 0.1, 1500, [&] {
      nic::Packet p = reflected(123);
      p.destination = nic::Address::v4(0x64400001 + (host << 16));
      return p;
    });
  }
  Perception perception;
  perception.observe(store_.frames());
  EXPECT_EQ(perception.finish().size(), IncidentLog::kMaxIncidents);
  EXPECT_GT(perception.counters().alarms_refused, 0U);
  EXPECT_EQ(perception.counters().incidents_dropped,
            EpisodeBoard::kMaxEpisodes - IncidentLog::kMaxIncidents);
}

TEST(FlowTable, AFloodDoesNotEvictAProvenFlow) {
  FlowTable table;
  bool is_new = false;
  table.touch(mix64(1), 0, is_new).proven = true;
  for (uint64_t flow = 2; flow < 2'000'000; ++flow) table.touch(mix64(flow), kSecond * 5, is_new);
  EXPECT_NE(table.find(mix64(1)), nullptr);
  EXPECT_GT(table.evictions(), 1'000'000U);
}

TEST(Payload, TellsDataFromOrdinaryNamesAtAnyCut) {
  const std::string ordinary = dns_query("www.example.com", 1);
  const std::string tunnel = dns_query(std::string(60, 'a') + ".example.com", 1);
  const auto read = [](const std::string& text, size_t size) {
    const std::vector<uint8_t> bytes(text.begin(), text.begin() + static_cast<ptrdiff_t>(size));
    return read_dns_query(bytes, text.size()).value_or(DnsQuery{});
  };
  for (size_t size = 0; size <= ordinary.size(); ++size)
    EXPECT_FALSE(read(ordinary, size).carries_data);
  for (size_t size = 13; size <= tunnel.size(); ++size)
    EXPECT_TRUE(read(tunnel, size).carries_data);
  EXPECT_EQ(read(tunnel, tunnel.size()).domain_hash, read(ordinary, ordinary.size()).domain_hash);
}

}  // namespace
}  // namespace ganglion::agent
