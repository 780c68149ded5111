#include <netinet/in.h>
#include <sys/socket.h>

#include "base/descriptor.h"
#include "cli/program.h"
#include "nic/packet/builder.h"
#include "packets/exports.h"
#include "packets/packets.h"
#include "support/captures.h"
#include "support/helpers.h"

namespace ganglion::test {
namespace {

// softflowd sends a whole capture's flows at once, and the socket must hold them.
bool make_room(const Descriptor& collector) {
  const int room = 32 << 20;
  return setsockopt(collector.get(), SOL_SOCKET, SO_RCVBUFFORCE, &room, sizeof room) == 0;
}

bool can_record_softflowd() {
  return has_program("softflowd") &&
         (make_room(Descriptor(socket(AF_INET, SOCK_DGRAM, 0))) || std::getenv("CI") != nullptr);
}

// What a real softflowd exports for a capture, as a capture at its collector.
nic::FrameStore softflowd(const std::string& capture, const std::string& options) {
  const TempDir dir;
  const Descriptor collector(socket(AF_INET, SOCK_DGRAM, 0));
  sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  make_room(collector);
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  EXPECT_EQ(bind(collector.get(), generic, size) | getsockname(collector.get(), generic, &size), 0);
  output_of(fmt::format(
      "PATH=$PATH:/usr/sbin softflowd -d -c none -p {}/pid -n 127.0.0.1:{} -r {} {} 2>&1",
      dir.path(), ntohs(address.sin_port), capture, options));
  nic::FrameStore store;
  Octets bytes(65535);
  for (ssize_t got = 0;
       (got = recv(collector.get(), bytes.data(), bytes.size(), MSG_DONTWAIT)) > 0;) {
    add_export(store, {bytes.begin(), bytes.begin() + got},
               kExportSeconds * nic::kSecond + static_cast<int64_t>(store.size()) * 10'000);
  }
  return store;
}

class Exported : public ::testing::Test {
 protected:
  std::string file_of(const nic::FrameStore& store) {
    return dir_.write(std::to_string(++files_), store.to_pcap());
  }

  // A generated attack over everyday traffic.
  std::string generated(const std::string& kind) {
    const std::string path = dir_.path() + "/" + kind;
    EXPECT_EQ(ganglion({"demo", "--no-model", "--kind", kind, "--save", path}).exit_code, 0);
    return path;
  }

  // sFlow that tells of NTP amplification against 10.9.9.9.
  static void add_story(nic::FrameStore& store, int64_t start, bool spoofed = false) {
    for (uint32_t index = 0; index < 200; ++index) {
      const auto frame = nic::build_frame({.source = nic::Address::v4(0x0b000000 + 7919 * index),
                                           .destination = nic::Address::v4(0x0a090909),
                                           .payload_length = 440,
                                           .source_port = 123,
                                           .destination_port = 80,
                                           .protocol = nic::protocol::kUdp,
                                           .ttl = 50});
      add_export(store, sflow_sample_of({frame.bytes, 0, frame.wire_length}, 100, index),
                 start + index * nic::kSecond / 100, kExporter.plus(spoofed ? index : 0), 16343);
    }
  }

  static std::string targets(std::vector<std::string> arguments) {
    arguments.emplace_back("--no-model");
    std::vector<std::string> list;
    for (const ReportedIncident& incident : analyze(arguments))
      list.push_back(incident.target + ' ');
    std::sort(list.begin(), list.end());
    std::string text;
    for (const std::string& target : list) text += target;
    return text;
  }

  TempDir dir_;
  int files_ = 0;
};

void expect_same_incident_from_softflowd(const std::string& capture) {
  const TempDir dir;
  const std::vector<ReportedIncident> expected = analyze({capture, "--no-model"});
  ASSERT_EQ(expected.size(), 1);
  for (const char* options :
       {"-v 5", "-v 9", "-v 9 -a", "-v 10", "-v 10 -b -A milli", "-v 10 -s 7"}) {
    SCOPED_TRACE(capture + ' ' + options);
    const auto found =
        analyze({dir.write("exports", softflowd(capture, options).to_pcap()), "--no-model"});
    ASSERT_EQ(found.size(), 1);
    EXPECT_EQ(found[0].kind, expected[0].kind);
    EXPECT_EQ(found[0].target, expected[0].target);
    EXPECT_FALSE(found[0].filters.empty());
    for (const std::string& filter : found[0].filters) {
      for (const char* unknown : {"ip[", "tcp[12]", "tcp[14", "tcp[20", "ether"}) {
        EXPECT_EQ(filter.find(unknown), std::string::npos) << filter;
      }
    }
  }
}

TEST_F(Exported, BySoftflowdAGeneratedFloodGivesTheSameIncident) {
  if (!can_record_softflowd()) GTEST_SKIP() << "this needs softflowd and root";
  for (const char* kind : {"syn_flood", "udp_amplification"})
    expect_same_incident_from_softflowd(generated(kind));
}

using RealExported = RealCaptures;

TEST_F(RealExported, BySoftflowdAFloodGivesTheSameIncident) {
  if (!can_record_softflowd()) GTEST_SKIP() << "this needs softflowd and root";
  for (const char* file : {"CIC-DDoS-2019-SynFlood.pcap", "amp.TCP.reflection.SYNACK.pcap",
                           "amp.UDP.snmp.src161.pcapng", "amp.dns.RRSIG.fragmented.pcap",
                           "pkt.TCP.synflood.spoofed.pcap"}) {
    expect_same_incident_from_softflowd(path_of(std::string("attack/") + file));
  }
}

TEST_F(RealExported, BySoftflowdBenignTrafficGivesNone) {
  if (!can_record_softflowd()) GTEST_SKIP() << "this needs softflowd and root";
  const TempDir dir;
  for (const std::string& path : all_in("benign")) {
    const std::string plain = dir.write("plain", load_capture(path).to_pcap());
    for (const char* options : {"-v 9", "-v 10 -a", "-v 9 -s 100"}) {
      const Ran ran = ganglion(
          {"analyze", dir.write("exports", softflowd(plain, options).to_pcap()), "--no-model"});
      SCOPED_TRACE(path + ' ' + options);
      expect_has(ran.out, "; 0 incidents\n");
      expect_has(ran.out, " flow record");
    }
  }
}

TEST_F(Exported, TrafficIsAnalysedWhenACaptureHoldsLittleElse) {
  nic::FrameStore store;
  add_story(store, nic::kSecond);
  const std::string path = file_of(store);
  const Ran ran = ganglion({"analyze", path, "--no-model"});
  expect_has(ran.out, "20,000 packets");
  expect_has(ran.out, "samples of 1 packet in 100");
  expect_has(ran.out, "harm to good traffic is unknown");
  expect_has(ran.error, "can be forged");
  expect_has(ganglion({"analyze", path, "--no-model", "--json", "--sampling-rate", "300"}).out,
             "\"packets\": 60000");
  EXPECT_EQ(targets({path, "--input", "packets"}), "");
  EXPECT_EQ(targets({path, "--exporter", "10.0.0.0/8"}), "");
  EXPECT_EQ(targets({path, "--protect", "192.168.0.0/16"}), "");
}

TEST_F(Exported, CutByASnapLengthAreNotPassedOverInSilence) {
  nic::FrameStore whole;
  add_export(whole, sflow_sample_of({}, 100), 0);
  nic::Frame frame = whole.frames().front();
  frame.bytes = frame.bytes.first(96);
  nic::FrameStore cut;
  cut.add(frame);
  expect_has(ganglion({"analyze", file_of(cut), "--no-model"}).error, "cut or damaged exports");
  expect_has(ganglion({"flows", file_of(cut)}).out, "problem cut_short");
}

TEST_F(Exported, StoriesAmongOtherTrafficCountOnlyFromNamedExporters) {
  nic::FrameStore store = load_capture(generated("syn_flood"));
  add_story(store, store.frames().front().time_ns);
  const std::string path = file_of(store);
  EXPECT_EQ(targets({path}), "203.0.113.10 ");
  expect_has(ganglion({"analyze", path, "--no-model"}).error, "from 192.0.2.1 taken as plain UDP");
  EXPECT_EQ(targets({path, "--exporter", "192.0.2.1"}), "10.9.9.9 203.0.113.10 ");
  EXPECT_EQ(targets({path, "--input", "exports"}), "10.9.9.9 ");
}

TEST_F(Exported, AFloodOfSpoofedOrReplayedExportsIsAFlood) {
  nic::FrameStore spoofed;
  for (int round = 0; round < 30; ++round) add_story(spoofed, nic::kSecond + round, true);
  nic::FrameStore replayed;
  for (int index = 0; index < 3000; ++index)
    add_export(replayed, sflow_sample_of({}, 1), index * 100'000);
  for (const auto* store : {&spoofed, &replayed})
    EXPECT_EQ(targets({file_of(*store)}), "198.51.100.1 ");
}

TEST_F(Exported, RecordsArePrintedWithTheirProblems) {
  const auto bare = [&](const std::string& name, const Octets& bytes) {
    return dir_.write(name, std::string(bytes.begin(), bytes.end()));
  };
  const Octets message =
      ipfix(flow_set(300, big_endian({{4, 0x0a000001}, {4, 0x0a000002}, {1, 47}, {1, 9}})));
  const std::string data = bare("data", concat({message, message}));
  const std::string layout =
      bare("layout", ipfix(flow_set(2, shorts({300, 4, 8, 4, 12, 4, 4, 1, 2, 1}))));
  const std::string kept = dir_.path() + "/kept";
  expect_has(ganglion({"flows", data, "--json"}).out, R"("cause":"no_template")");
  expect_has(ganglion({"flows", layout, "--templates", kept}).out, "1 template");
  const Ran ran = ganglion({"flows", data, "--templates", kept});
  expect_has(ran.out, "10.0.0.1 > 10.0.0.2 protocol 47, 9 packets");
  expect_has(ran.out, "2 export datagrams: 2 flow records\n");
  expect_has(ganglion({"flows", layout, data, "--json"}).out,
             R"("fields":{"sourceIPv4Address":"10.0.0.1",)");

  expect_refused({"flows", dir_.write("text", "hello")}, "not a pcap");
  expect_refused({"flows", data, "--sampling-rate", "0"}, "--sampling-rate");
  expect_refused({"flows", data, "--exporter", "router"}, "--exporter");
  expect_refused({"analyze", data, "--input", "flows"}, "--input");
  expect_refused({"analyze", data, "--templates", kept + "x"}, "cannot open");
  expect_refused({"collect", "--listen", "127.0.0.1"}, "address and port");
}

TEST_F(Exported, BySoftflowdFlowsReachTheCollectCommand) {
  if (!has_program("softflowd")) GTEST_SKIP() << "softflowd is not installed";
  // The collector announces its port on standard error, which starts the exporter.
  const std::string out = output_of(fmt::format(
      "cd {} && PATH=$PATH:/usr/sbin && $(dirname $(readlink /proc/{}/exe))/ganglion collect "
      "--listen 127.0.0.1:0 --count 3 --seconds 300 --templates kept 2>&1 >out | "
      "{{ read -r line; softflowd -d -c none -p pid -v 9 -r {} -n 127.0.0.1:${{line##* }} >log "
      "2>&1; cat; }}; cat out kept",
      dir_.path(), getpid(), generated("syn_flood")));
  expect_has(out, "127.0.0.1 netflow9 flow ");
  expect_has(out, "3 export datagrams");
  expect_has(out, "template 127.0.0.1 netflow9 0 1024");
}

}  // namespace
}  // namespace ganglion::test
