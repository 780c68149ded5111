#include "cli/program.h"
#include "nic/packet/builder.h"
#include "packets/packets.h"
#include "support/helpers.h"

namespace ganglion::test {
namespace {

std::string ntp_flood() {
  nic::FrameStore store;
  nic::Packet p{.destination = nic::Address::v4(0x0a000001),
                .payload_length = 440,
                .source_port = 123,
                .destination_port = 80,
                .protocol = nic::protocol::kUdp,
                .ttl = 50};
  for (uint32_t index = 0; index < 1000; ++index) {
    p.source = nic::Address::v4(0x0b000000 + index);
    const nic::BuiltFrame frame = build_frame(p);
    store.add({frame.bytes, index * 1000, frame.wire_length});
  }
  return store.to_pcap();
}

class Analyze : public ::testing::Test {
 protected:
  TempDir dir_;
  std::string capture_ = dir_.write("flood.pcap", ntp_flood());
};

TEST_F(Analyze, KeepsItsJsonContract) {
  const Ran ran = ganglion({"analyze", "-", "--no-model", "--json"}, capture_);
  for (const char* part :
       {R"("packets": 1000)", R"("kind": "udp_amplification")", R"("target": "10.0.0.1")",
        R"("decided_by": "heuristic")", R"("confidence")", R"("decision_ms")", R"("explanation")",
        R"("action": "drop")", R"("filter": "dst host 10.0.0.1 and udp src port 123)",
        R"("normal_removed": null)"}) {
    expect_has(ran.out, part);
  }
}

TEST_F(Analyze, ReadsUpToACutAndWarns) {
  const Ran ran =
      ganglion({"analyze", dir_.write("cut", ntp_flood().substr(0, 30000)), "--no-model"});
  EXPECT_EQ(ran.exit_code, 0);
  expect_has(ran.error, "truncated");
  expect_has(ran.out, "UDP amplification against 10.0.0.1");
}

TEST_F(Analyze, ProtectsOnlyWhatItIsTold) {
  EXPECT_EQ(
      analyze({"--protect", "10.9.0.0/16", "--protect", "10.0.0.0/24", capture_, "--no-model"})
          .size(),
      1U);
  EXPECT_TRUE(analyze({"--protect", "10.9.0.0/16", capture_, "--no-model"}).empty());
}

TEST_F(Analyze, ANoteCannotDriveTheTerminal) {
  const std::string notes = dir_.write("notes", "10.0.0.1 \x1b[2J NTP is expected\n");
  const Ran ran = ganglion({"analyze", capture_, "--no-model", "--notes", notes});
  expect_has(ran.out, "NTP is expected");
  EXPECT_EQ(ran.out.find('\x1b'), std::string::npos);
}

TEST_F(Analyze, NamesTheCauseOfBadInput) {
  expect_refused({"analyze", dir_.write("text", "hello")}, "not a pcap");
  expect_refused({"analyze", capture_, "--protect", "10.0.0.0/33"}, "prefix length");
  expect_refused({"analyze", capture_, "--notes", dir_.path() + "/absent"}, "No such file");
  expect_refused({"analyze", capture_, "--notes", ""}, "empty");
  expect_refused({"analyze", capture_, "--model", capture_}, "GGUF");
  expect_refused({"analyze", capture_, "--model", "x", "--no-model"}, "excludes");
  expect_refused({"demo", "--kind", "rain"}, "syn_flood");
}

TEST_F(Analyze, AFullDiskIsAnError) {
  const Ran ran = ganglion({"analyze", capture_, "--no-model"}, "/dev/null", "/dev/full");
  EXPECT_EQ(ran.exit_code, 1);
  expect_has(ran.error, "No space left");
}

TEST_F(Analyze, ReadsWhatTheDemoSaves) {
  const std::string saved = dir_.path() + "/demo.pcap";
  EXPECT_EQ(ganglion({"demo", "--no-model", "--kind", "port_scan", "--save", saved}).exit_code, 0);
  EXPECT_EQ(analyze({saved, "--no-model"}).at(0).kind, "port_scan");
}

TEST_F(Analyze, TheDemoShowsTheModelObeyingANote) {
  const auto model = decision_model();
  if (!model) GTEST_SKIP() << "GANGLION_DECISION_MODEL is unset";
  const Ran ran = ganglion({"demo", "--model", *model});
  expect_has(ran.out, "drop, by the model");
  expect_has(ran.out, "nothing, by the model");
}

}  // namespace
}  // namespace ganglion::test
