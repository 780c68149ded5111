#include <netinet/in.h>
#include <sys/socket.h>

#include "base/file.h"
#include "nic/telemetry/collector.h"
#include "nic/telemetry/spreader.h"
#include "packets/exports.h"
#include "support/helpers.h"

namespace ganglion::nic {
namespace {

using namespace test;

constexpr int64_t kExportNs = kExportSeconds * kSecond;
constexpr int64_t kMs = kSecond / 1000;

// Template 300: addresses, protocol, ports and packets, then `extra` as ids and lengths.
Octets flow_template(const Octets& extra = {}, uint16_t set = 2, uint16_t extra_count = 0) {
  const auto count = static_cast<uint16_t>(6 + (extra_count > 0 ? extra_count : extra.size() / 4));
  return flow_set(set, concat({shorts({300, count, 8, 4, 12, 4, 4, 1, 7, 2, 11, 2, 2, 3}), extra}));
}

Octets flow_data(const Octets& extra = {}, uint8_t protocol = 17, uint16_t from = 53,
                 uint16_t to = 4000) {
  return flow_set(
      300,
      concat(
          {big_endian(
               {{4, 0x0a000001}, {4, 0x0a000002}, {1, protocol}, {2, from}, {2, to}, {3, 70'000}}),
           extra}));
}

class Decoding : public ::testing::Test {
 protected:
  const Export& decode(Octets bytes, Address exporter = kExporter, uint16_t port = 1) {
    bytes_ = std::move(bytes);
    return decoder_.decode({bytes_, exporter, port, kExportNs});
  }

  FlowRecord flow_of(const Octets& bytes, uint16_t port = 1) {
    const Export& message = decode(bytes, kExporter, port);
    if (!message.problems.empty()) throw std::runtime_error(message.problems[0].detail);
    return message.records.at(message.records.size() - 1).flows.at(0);
  }

  FlowRecord flow_with(const Octets& fields, const Octets& values) {
    return flow_of(ipfix(concat({flow_template(fields), flow_data(values)})));
  }

  std::string faults_of(const Octets& bytes, Address exporter = kExporter) {
    std::string names;
    for (const auto& problem : decode(bytes, exporter).problems) names += name(problem.cause);
    return names;
  }

  ExportDecoder decoder_;
  Octets bytes_;
};

TEST_F(Decoding, TemplatesBelongToOneExporterDomainAndPort) {
  decode(ipfix(flow_template()));
  EXPECT_EQ(faults_of(ipfix(flow_data()), kExporter.plus(1)), "no_template");
  EXPECT_EQ(faults_of(ipfix(flow_data(), 2)), "no_template");
  EXPECT_EQ(faults_of(netflow9(flow_data())), "no_template");
  EXPECT_EQ(flow_of(ipfix(flow_data()), 9).packets, 70'000);

  decode(ipfix(flow_template(shorts({1, 2}))), kExporter, 2);
  EXPECT_EQ(flow_of(ipfix(flow_data(shorts({99}))), 2).bytes, 99);
  EXPECT_EQ(flow_of(ipfix(flow_data()), 1).bytes, 0);
  EXPECT_EQ(flow_of(ipfix(flow_data(shorts({98}))), 3).bytes, 98);
}

TEST_F(Decoding, ReadsVariableLengthsEnterpriseElementsAndBiflows) {
  const Octets fields =
      concat({shorts({82, 65535, 0x8001, 65535}), words({9}), shorts({0x8002, 1}), words({29305})});
  const Octets values = concat({{3, 'a', 0x1b, 'b'}, {255, 1, 0}, Octets(256, 7), {5}});
  const ExportRecord record =
      decode(ipfix(concat({flow_template(fields, 2, 3), flow_data(values)}))).records.at(0);
  EXPECT_EQ(record.fields[6].text(), "a\uFFFDb");
  EXPECT_EQ(record.fields[7].label(), "unknown_9_1");
  EXPECT_EQ(record.fields[7].value.size(), 256);
  EXPECT_EQ(record.fields[8].label(), "reversePacketDeltaCount");
  ASSERT_EQ(record.flows.size(), 2);
  EXPECT_EQ(record.flows[0].bytes, 0);
  EXPECT_EQ(record.flows[1].packets, 5);
  EXPECT_EQ(record.flows[1].packet.destination_port, 53);
}

TEST_F(Decoding, MarksWhatARecordLacks) {
  decode(ipfix(flow_template()));
  EXPECT_EQ(flow_of(ipfix(flow_data())).packet.lacks, lacks::kDetail);
  EXPECT_EQ(flow_of(ipfix(flow_data({}, 6))).packet.lacks, lacks::kDetail | lacks::kTcpFlags);
  EXPECT_EQ(flow_of(ipfix(flow_data({}, 17, 0, 0))).packet.lacks, lacks::kDetail | lacks::kPorts);
  EXPECT_TRUE(flow_of(ipfix(flow_data({}, 1, 0, 0x0800))).packet.is_echo_request());
  EXPECT_EQ(flow_of(ipfix(flow_data({}, 1, 7, 7))).packet.lacks, lacks::kDetail | lacks::kIcmpType);
}

TEST_F(Decoding, TakesTheRateFromTheRecordInEachOfItsForms) {
  EXPECT_EQ(flow_with(shorts({34, 4}), words({512})).sampling_rate, 512);
  EXPECT_EQ(flow_with(shorts({305, 4, 306, 4}), words({2, 198})).sampling_rate, 100);
  EXPECT_EQ(flow_with(shorts({309, 4, 310, 4}), words({5, 1000})).sampling_rate, 200);
  EXPECT_EQ(flow_with(shorts({311, 4}), words({std::bit_cast<uint32_t>(0.001F)})).sampling_rate,
            1000);
  EXPECT_FALSE(flow_with(shorts({34, 4}), words({0})).sampled);
  const Octets v5 = concat(
      {shorts({5, 1}), words({0, kExportSeconds, 0, 0, 0x4000 | 300, 1, 2, 0, 0, 3}), Octets(28)});
  EXPECT_EQ(flow_of(v5).sampling_rate, 300);
}

TEST_F(Decoding, LooksUpEachFlowsSampler) {
  const auto by_sampler = [&](uint8_t id) { return flow_with(shorts({302, 1}), {id}); };
  EXPECT_TRUE(by_sampler(1).sampled);
  EXPECT_EQ(decoder_.counters().rate_unknown, 1);
  decode(ipfix(concat({flow_set(3, shorts({400, 3, 1, 302, 2, 305, 2, 306, 2})),
                       flow_set(400, shorts({1, 1, 99, 2, 1, 1999}))}),
               0));
  EXPECT_EQ(by_sampler(1).sampling_rate, 100);
  EXPECT_EQ(by_sampler(2).sampling_rate, 2000);
  EXPECT_EQ(by_sampler(3).sampling_rate, 1);
}

TEST_F(Decoding, PrefersAnInterfacesRateToTheSystems) {
  decode(netflow9(concat({flow_set(1, shorts({400, 4, 4, 1, 2, 34, 2, 401, 4, 4, 2, 2, 34, 2, 0})),
                          flow_set(400, shorts({0, 64})), flow_set(401, shorts({7, 4096})),
                          flow_template(shorts({10, 2}), 0)})));
  EXPECT_EQ(flow_of(netflow9(flow_data(shorts({7})))).sampling_rate, 4096);
  EXPECT_EQ(flow_of(netflow9(flow_data(shorts({8})))).sampling_rate, 64);
}

TEST_F(Decoding, TheMostSpecificOverrideBeatsTheExporter) {
  decoder_ = ExportDecoder(
      {{}, {must(RateOverride::parse("192.0.2.0/24=50")), must(RateOverride::parse("7"))}});
  EXPECT_EQ(flow_with(shorts({34, 4}), words({512})).sampling_rate, 50);
  EXPECT_EQ(decode(sflow_sample_of({}, 100), Address::v4(1)).records.at(0).sample->weight, 7);
  for (const char* text : {"", "0", "-1", "1e3", "16777217", "x=5", "10.0.0.1="}) {
    EXPECT_FALSE(RateOverride::parse(text).ok()) << text;
  }
}

TEST_F(Decoding, DatesFlowsByEveryClock) {
  const auto expect_ago = [](const FlowRecord& flow, int64_t start_ms, int64_t end_ms) {
    EXPECT_NEAR(kExportNs - flow.start_ns, start_ms * kMs, 1);
    EXPECT_NEAR(kExportNs - flow.end_ns, end_ms * kMs, 1);
  };
  const uint64_t ms = kExportNs / kMs;
  const uint32_t ntp = kExportSeconds + 2'208'988'800U;
  expect_ago(flow_with(shorts({152, 8, 153, 8}), big_endian({{8, ms - 900}, {8, ms - 5}})), 900, 5);
  expect_ago(flow_with(shorts({154, 8, 155, 8}), words({ntp - 3, 0, ntp - 1, 1U << 31})), 3000,
             500);
  expect_ago(flow_with(shorts({150, 4, 151, 4}), words({kExportSeconds - 9, kExportSeconds - 9})),
             9000, 8000);
  expect_ago(flow_with(shorts({158, 4, 159, 4}), words({7000, 2000})), 7, 2);
  expect_ago(flow_with(shorts({161, 4}), words({250})), 250, 0);
  expect_ago(flow_with({}, {}), 60'000, 0);
  expect_ago(
      flow_with(shorts({22, 4, 21, 4, 160, 8}), big_endian({{4, 1000}, {4, 3000}, {8, ms - 5000}})),
      4000, 2000);
  // With no boot time, the freshest flow sets it.
  expect_ago(flow_with(shorts({22, 4, 21, 4}), words({50'000, 60'000})), 10'000, 0);
  expect_ago(flow_with(shorts({22, 4, 21, 4}), words({30'000, 40'000})), 30'000, 20'000);

  const Octets wrapped =
      concat({flow_template(shorts({22, 4, 21, 4}), 0), flow_data(words({UINT32_MAX - 999, 200}))});
  expect_ago(flow_of(netflow9(wrapped, 500)), 1500, 300);
  expect_ago(flow_of(netflow9(wrapped, 1400)), 1500, 300);

  decoder_ = ExportDecoder({.follow_arrival_clock = true});
  expect_ago(flow_of(netflow9(wrapped, 500, kExportSeconds + 86400)), 1500, 300);
}

TEST_F(Decoding, ReadsSamplesInIpfixAndSummariesAndCountersInSflow) {
  const ExportRecord section =
      decode(ipfix(concat({flow_set(2, shorts({300, 3, 312, 2, 34, 2, 315, 65535})),
                           flow_set(300, {5, 0, 0, 64, 2, 0xaa, 0xbb})})))
          .records.at(0);
  EXPECT_EQ(section.sample->weight, 64);
  EXPECT_EQ(section.sample->wire_length, 1280);
  EXPECT_EQ(section.sample->bytes.size(), 2);

  const Octets summary = sflow_part(3, words({60, 6, 0x0a000001, 0x0a000002, 999, 443, 2, 0}));
  const Octets counters = sflow_part(5, words({12, 1, 2, 3, 4, 5, 6}));
  const Export& message = decode(
      sflow(concat({sflow_part(9 << 12 | 1, words({0})),
                    sflow_part(3, concat({words({1, 0, 7, 256, 0, 0, 0, 7, 0, 8, 1}), summary})),
                    sflow_part(2, concat({words({1, 1 << 24 | 12, 1}), counters}))}),
            3));
  EXPECT_EQ(message.problems.at(0).cause, ExportFault::kUnknownFormat);
  const FlowRecord flow = message.records.at(0).flows.at(0);
  EXPECT_EQ(flow.sampling_rate, 256);
  EXPECT_EQ(flow.packet.destination_port, 443);
  const auto& fields = message.records.at(1).fields;
  EXPECT_EQ(fields.at(2).number, 12);
  EXPECT_EQ(fields.at(4).label() + '=' + fields.at(4).text(), "octets=4294967298");
}

TEST_F(Decoding, NamesTheCauseOfEveryLoss) {
  EXPECT_EQ(faults_of({0, 9}), "cut_short");
  EXPECT_EQ(faults_of(words({4, 1, 1})), "unknown_version");
  EXPECT_EQ(faults_of(concat({shorts({5, 2}), Octets(20 + 48)})), "cut_short");
  EXPECT_EQ(faults_of(netflow9(shorts({300, 3}))), "malformed");
  EXPECT_EQ(faults_of(ipfix(flow_set(7, {}))), "unknown_format");
  EXPECT_EQ(faults_of(ipfix(flow_set(2, shorts({300, 1, 8, 0})))), "bad_template");
  EXPECT_EQ(faults_of(ipfix(flow_set(2, shorts({255, 1, 8, 4})))), "bad_template");
  EXPECT_EQ(faults_of(concat({ipfix(flow_template()), {1}})), "trailing_bytes");
  EXPECT_EQ(faults_of(ipfix(concat({flow_set(2, shorts({300, 0})), flow_data()}))), "");
  EXPECT_EQ(faults_of(ipfix(concat({flow_set(2, shorts({300, 2, 8, 4})), flow_data()}))),
            "bad_templateno_template");
  EXPECT_EQ(faults_of(sflow(sflow_part(1, words({1})), 2)), "malformedcut_short");

  decoder_ = ExportDecoder({{Prefix(kExporter)}});
  EXPECT_EQ(faults_of(ipfix(flow_template()), kExporter.plus(1)), "not_allowed");
  EXPECT_EQ(decoder_.table().revision(), 0);
}

std::vector<Octets> good_messages() {
  const Octets header(60, 0x45);
  return {ipfix(concat({flow_template(shorts({152, 8, 21, 4, 82, 65535})),
                        flow_data(concat({words({1, 2, 3}), {1, 'x'}})),
                        flow_set(3, shorts({400, 2, 1, 302, 2, 34, 2})),
                        flow_set(400, shorts({1, 99}))})),
          netflow9(concat({flow_template(shorts({22, 4, 21, 4}), 0), flow_data(words({5, 900})),
                           flow_set(1, shorts({400, 4, 4, 1, 2, 34, 2})),
                           flow_set(400, shorts({0, 64}))})),
          concat({shorts({5, 2}), Octets(20 + 96, 17)}), sflow_sample_of({header, 0, 60}, 100)};
}

TEST_F(Decoding, ACutMessageIsReportedAndInventsNothing) {
  for (const Octets& whole : good_messages()) {
    EXPECT_EQ(export_message_size(whole), whole.size());
    EXPECT_EQ(faults_of(whole), "");
    const size_t records = decode(whole).records.size();
    for (size_t size = 0; size < whole.size(); ++size) {
      const Octets cut(whole.begin(), whole.begin() + static_cast<ptrdiff_t>(size));
      const Export& message = decoder_.decode({cut, kExporter, 1, kExportNs, true});
      EXPECT_LT(message.records.size(), records);
      EXPECT_FALSE(message.problems.empty());
    }
  }
}

TEST_F(Decoding, MutatedMessagesGiveOnlySoundRecords) {
  Random random(1);
  const std::vector<Octets> seeds = good_messages();
  size_t flows = 0;
  for (int round = 0; round < 20'000; ++round) {
    Octets bytes = seeds[random.below(seeds.size())];
    for (uint32_t left = random.between(1, 4); left > 0; --left) {
      bytes[random.below(bytes.size())] =
          random.pick<uint8_t>({0, 1, 0xff, static_cast<uint8_t>(random.next())});
    }
    for (const ExportRecord& record : decode(bytes).records) {
      for (const ExportField& field : record.fields) {
        ASSERT_TRUE(field.value.empty() ||
                    field.value.data() + field.value.size() <= bytes_.data() + bytes_.size());
      }
      for (const FlowRecord& flow : record.flows) {
        ++flows;
        ASSERT_TRUE(flow.packets > 0 && flow.start_ns >= 0 && flow.start_ns <= flow.end_ns);
        ASSERT_TRUE(flow.sampling_rate >= 1 && flow.sampling_rate <= kMaxSamplingRate);
      }
    }
  }
  EXPECT_GT(flows, 5000);
  const std::string stored = decoder_.table().serialise();
  EXPECT_EQ(must(ExporterTable::parse(stored)).serialise(), stored);
}

TEST(ExporterTables, EvictWhatWasAnnouncedLongestAgo) {
  ExporterTable table;
  const ExportTemplate layout{false, {{0, 8, 4}}};
  const auto key = [](size_t index) {
    return TemplateKey{.id = static_cast<uint16_t>(256 + index)};
  };
  for (size_t index = 0; index <= ExporterTable::kMaxPerExporter; ++index)
    table.set_template(kExporter, key(index), layout);
  EXPECT_EQ(table.find_template(kExporter, key(0)), nullptr);
  EXPECT_NE(table.find_template(kExporter, key(1)), nullptr);
  for (size_t index = 1; index <= ExporterTable::kMaxExporters; ++index)
    table.set_rate(kExporter.plus(index), {}, 5);
  EXPECT_EQ(table.find_template(kExporter, key(1)), nullptr);
  EXPECT_EQ(table.find_rate(kExporter.plus(1), {}), 5);
  EXPECT_EQ(table.evictions(), 2);

  const ExportTemplate large{false, {ExportTemplate::kMaxFields, {0, 8, 4}}};
  for (size_t index = 0; index < 2100; ++index)
    table.set_template(Address::v4(index / 700), key(index), large);
  EXPECT_EQ(table.find_template(Address::v4(0), key(0)), nullptr);
  EXPECT_NE(table.find_template(Address::v4(1), key(700)), nullptr);
}

TEST(ExporterTables, ReadVersionOneAndRefuseDamage) {
  const std::string stored =
      "ganglion-templates 1\noptions 192.0.2.1 ipfix 1 400 9  0 302 2 1  0 34 2 0\n"
      "rate 192.0.2.1 sampler 1 3 100\nend\n";
  const ExporterTable table = must(ExporterTable::parse(stored));
  EXPECT_EQ(table.find_rate(kExporter, {RateKey::Scope::kSampler, 3, 1}), 100);
  EXPECT_TRUE(table.find_template(kExporter, {ExportProtocol::kIpfix, 1, 400})->fields[0].is_scope);
  for (size_t size = 0; size + 1 < stored.size(); ++size) {
    EXPECT_FALSE(ExporterTable::parse(stored.substr(0, size)).ok()) << size;
  }
  EXPECT_TRUE(
      fails_with(ExporterTable::parse("ganglion-templates 2\nend\n").status(), "version 2"));
  EXPECT_TRUE(fails_with(
      ExporterTable::parse("ganglion-templates 1\ntemplate ::1 ipfix 1 300 9  0 8 0 0\nend\n")
          .status(),
      "line 2"));
}

std::vector<FlowSlice> take_all(FlowSpreader& spreader, int64_t time = INT64_MAX) {
  std::vector<FlowSlice> all;
  for (auto slices = spreader.take(time); !slices.empty(); slices = spreader.take(time)) {
    all.insert(all.end(), slices.begin(), slices.end());
  }
  return all;
}

TEST(Spreading, KeepsEveryPacketInOrderAndWithinItsFlow) {
  Random random(2);
  FlowSpreader spreader;
  double packets = 0;
  for (int index = 0; index < 200; ++index) {
    const int64_t start = random.below(100'000) * kMs;
    const FlowRecord flow{{},
                          start,
                          start + random.below(30'000) * kMs,
                          static_cast<uint64_t>(random.log_uniform(1, 1e6)),
                          0,
                          random.pick({1U, 1000U})};
    packets += static_cast<double>(flow.packets * flow.sampling_rate);
    spreader.add(flow);
  }
  int64_t previous = 0;
  double weight = 0;
  for (const FlowSlice& slice : take_all(spreader)) {
    ASSERT_GE(slice.time_ns, std::max(std::exchange(previous, slice.time_ns), slice.flow.start_ns));
    ASSERT_LE(slice.time_ns, slice.flow.end_ns);
    weight += slice.weight;
  }
  EXPECT_NEAR(weight / packets, 1, 1e-6);
}

TEST(Spreading, IsEvenPairsDirectionsAndCountsWhatItCannotHold) {
  FlowSpreader spreader(2);
  spreader.add({{.source_port = 1, .destination_port = 2}, 0, 60 * kSecond, 60'000});
  spreader.add(
      {{.source_port = 2, .destination_port = 1, .tcp_flags = 4}, 99 * kSecond, 99 * kSecond, 1});
  spreader.add({{}, 0, 0, 1});
  EXPECT_EQ(spreader.counters().refused, 1);
  for (int second = 1; second <= 60; ++second) {
    double weight = 0;
    for (const FlowSlice& slice : take_all(spreader, second * kSecond)) {
      EXPECT_TRUE(slice.answered && slice.reply_flags == 4);
      weight += slice.weight;
    }
    EXPECT_NEAR(weight, 1000, 201);
  }
  take_all(spreader);

  for (const int64_t start : {90 * kSecond, 95 * kSecond})
    spreader.add({{.source_port = 3}, start, start, 1});
  const auto late = take_all(spreader);
  EXPECT_EQ(late.at(1).time_ns - late.at(0).time_ns, 5 * kSecond);
  EXPECT_FALSE(late[0].answered);
  EXPECT_EQ(spreader.counters().late, 2);
}

void send_to(const Collector& collector, const Octets& bytes) {
  const Descriptor sender(socket(AF_INET, SOCK_DGRAM, 0));
  const sockaddr_in to{AF_INET, htons(collector.port()), {htonl(INADDR_LOOPBACK)}};
  ASSERT_EQ(sendto(sender.get(), bytes.data(), bytes.size(), 0,
                   reinterpret_cast<const sockaddr*>(&to), sizeof to),
            bytes.size());
}

const Export& deliver(Collector& collector, const Octets& bytes) {
  send_to(collector, bytes);
  const Export* message = must(collector.receive(300'000));
  if (message == nullptr) throw std::runtime_error("nothing arrived");
  return *message;
}

TEST(Collecting, KeepsTemplatesAndRatesOverARestart) {
  const TempDir dir;
  const CollectorOptions options{"127.0.0.1:0", {}, dir.path() + "/templates"};
  {
    Collector first = must(Collector::open(options));
    deliver(first, ipfix(concat({flow_template(), flow_set(3, shorts({400, 2, 1, 149, 2, 34, 2})),
                                 flow_set(400, shorts({1, 250}))})));
    // No save(): this one is killed.
    EXPECT_EQ(must(first.receive(0)), nullptr);
  }
  Collector second = must(Collector::open(options));
  EXPECT_EQ(deliver(second, ipfix(flow_data())).records.at(0).flows.at(0).sampling_rate, 250);
}

TEST(Collecting, AccountsForEveryDatagram) {
  Collector collector = must(Collector::open({"127.0.0.1:0", {{Prefix(kExporter)}}, "", 4096}));
  for (int index = 0; index < 100; ++index) send_to(collector, ipfix(flow_template()));
  while (must(collector.receive(50)) != nullptr) {
  }
  const CollectorCounters counters = collector.counters();
  EXPECT_GT(counters.kernel_drops, 0);
  EXPECT_EQ(counters.decoder.faults[static_cast<size_t>(ExportFault::kNotAllowed)] +
                counters.kernel_drops,
            100);
}

TEST(Collecting, RefusesWhatCannotWork) {
  const TempDir dir;
  for (const char* listen :
       {"2055", "127.0.0.1", "127.0.0.1:65536", "::1:9", "[127.0.0.1]:9", ""}) {
    EXPECT_TRUE(fails_with(Collector::open({listen}).status(), "address and port")) << listen;
  }
  EXPECT_TRUE(fails_with(Collector::open({"192.0.2.1:0"}).status(), "allowed exporters"));
  const Collector first = must(Collector::open({"127.0.0.1:0"}));
  EXPECT_TRUE(
      fails_with(Collector::open({fmt::format("127.0.0.1:{}", first.port())}).status(), "in use"));
  EXPECT_FALSE(Collector::open({"127.0.0.1:0", {}, dir.path() + "/no/folder"}).ok());
  const std::string other = dir.write("notes", "mine");
  EXPECT_TRUE(
      fails_with(Collector::open({"127.0.0.1:0", {}, other}).status(), "not a file of templates"));
  EXPECT_EQ(must(read_file(other, 9)), "mine");
}

}  // namespace
}  // namespace ganglion::nic
