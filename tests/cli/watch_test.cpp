#include <thread>

#include "agent/synthetic/scenario.h"
#include "base/file.h"
#include "cli/program.h"
#include "nic/device/interface.h"
#include "packets/lab.h"
#include "support/helpers.h"

namespace ganglion::test {
namespace {

std::string flood_capture(const TempDir& dir) {
  const agent::Scenario scenario = agent::generate_scenario({.kind = agent::Diagnosis::kSynFlood});
  return dir.write("flood.pcap", scenario.event.to_pcap());
}

TEST(Watch, FindsInAFilePortWhatAnalyzeFinds) {
  const TempDir dir;
  const std::string capture = flood_capture(dir);
  const Ran watched = ganglion({"watch", "file:" + capture});
  EXPECT_EQ(watched.exit_code, 0);
  expect_has(watched.out, "SYN flood against");
  expect_has(watched.out, ganglion({"analyze", "--no-model", capture}).out);
  expect_has(watched.out, "Lost      none");
  expect_refused({"watch", "file:" + capture, "--cpus", "x"}, "not a list of CPUs");
  expect_refused({"watch", "file:" + capture, "--ring-size", "100"}, "power of two");
  expect_refused({"watch", "file:" + capture, "--metrics", "/nonesuch/m"}, "/nonesuch/m");
}

using LiveWatch = Lab;

TEST_F(LiveWatch, TellsOfAFloodAndTheCongestionBesideIt) {
  add_cable("near", "far");
  shell("tc qdisc add dev near root handle 1: tbf rate 4mbit burst 60k limit 2k");
  const TempDir dir;
  const std::string capture = flood_capture(dir);
  const std::string metrics = dir.path() + "/metrics";
  Ran watched;
  std::thread watch([&] { watched = ganglion({"watch", "near", "--json", "--metrics", metrics}); });
  EXPECT_TRUE(eventually([&] { return access(metrics.c_str(), F_OK) == 0; }));

  // The qdisc passes the start of each replay, and drops the rest.
  for (int replay = 0; replay < 3; ++replay) {
    usleep(200'000);
    EXPECT_EQ(ganglion({"watch", "file:" + capture, "--wire", "near"}).exit_code, 0);
  }
  // A removed interface ends the command, which still reports.
  usleep(1'500'000);
  const uint64_t passed = must(nic::find_interface("far")).received;
  shell("ip link delete near");
  watch.join();

  EXPECT_EQ(watched.exit_code, 1);
  expect_has(watched.error, "near is gone");
  expect_has(watched.error, "Congestion: near tbf 1: dropped");
  expect_has(watched.out, R"("kind": "syn_flood")");
  expect_has(watched.out, "meanwhile, near tbf 1: dropped");
  expect_has(watched.out, fmt::format(R"("received": {},)", passed));
  expect_has(must(read_file(metrics, 1 << 20)),
             fmt::format(R"(ganglion_port_received_packets_total{{port="near"}} {})", passed));
}

TEST_F(LiveWatch, StopsWhenToldAndShowsStatistics) {
  add_cable("near", "far");
  const Ran watched = ganglion({"watch", "xdp:near", "--seconds", "0.05"});
  EXPECT_EQ(watched.exit_code, 0);
  expect_has(watched.out, "xdp:near (AF_XDP, native, copying)");
  expect_has(ganglion({"devices", "stats", "near", "--json"}).out, R"("peer_ifindex":)");
  expect_refused({"devices", "stats", "nonesuch"}, "no interface 'nonesuch'");
  expect_has(ganglion({"doctor"}).out, "ok   af_xdp");
}

TEST(DevicesCommand, ReadsACopyOfSysfs) {
  const TempDir dir;
  expect_refused({"devices", "--root", dir.path()}, "there is no sysfs");
  std::string folder;
  for (const char* part : {"sys", "class", "../bus", "pci", "devices", "0000:03:00.0"}) {
    folder += std::string(part) + "/";
    ASSERT_EQ(mkdir((dir.path() + "/" + folder).c_str(), 0700), 0);
  }
  dir.write(folder + "class", "0x020000\n");
  dir.write(folder + "vendor", "0x15b3\n");
  dir.write(folder + "device", "0xa2d6\n");
  expect_has(ganglion({"devices", "--root", dir.path()}).out,
             "0000:03:00.0  NVIDIA BlueField-2 [15b3:a2d6]\n  Driver    none");
  expect_has(ganglion({"devices", "--root", dir.path(), "--json"}).out,
             R"("bluefield":2,"driver":null)");
}

}  // namespace
}  // namespace ganglion::test
