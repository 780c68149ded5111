#include <net/ethernet.h>
#include <sys/socket.h>

#include "rules/bridge_lab.h"

namespace ganglion::rules {
namespace {

class Wire : public BridgeLab {
 protected:
  std::string back_end() const override { return "wire"; }
  std::string port_kind() const override { return ""; }

  void start(const std::string& kind) {
    interface_ = test::port_on(kind, "in");
    wire_.emplace(interface_, test::port_on(kind, "on"));
  }

  static bool has_dpdk() { return test::port_kinds().back() == "dpdk"; }

  // pass() would wait long for a wire that is cut.
  static bool crosses(const char* from, const char* to) {
    const Descriptor sender = packet_socket(from, 0);
    const Descriptor receiver = packet_socket(to, ETH_P_IP);
    const Frame frame = udp_to("10.0.0.1");
    EXPECT_EQ(send(sender.get(), frame.data(), frame.size(), 0), std::ssize(frame));
    return next_frame(receiver, 100) == frame;
  }
};

TEST_F(Wire, DpdkPortsAgreeWithTheTwinAndAreBypassedAfterwards) {
  if (!has_dpdk()) GTEST_SKIP() << "this build has no DPDK";
  start("dpdk");
  EXPECT_TRUE(wire_->rules->warnings().empty());
  Enforcer enforcer = open();
  std::vector<Rule> rules;
  for (const Row& row : conformance_rows()) rules.insert(rules.begin(), drop(row.filter));
  must(enforcer.install(rules, kLife));
  // DPDK's af_packet driver has the kernel reassemble IPv4, so it never gets a lone fragment.
  std::vector<Frame> traffic = mixed_traffic();
  std::erase_if(traffic, [](const Frame& frame) {
    return packet_in(frame).fragment != nic::Fragment::kWhole;
  });
  EXPECT_GT(expect_agreement(enforcer, traffic), 300U);
  wire_.reset();
  EXPECT_TRUE(crosses("out", "far"));
}

TEST_F(Wire, TheKernelCarriesTheTrafficOnceTheWireIsKilled) {
  for (const std::string kind : {"packet", "xdp"}) {
    SCOPED_TRACE(kind);
    EXPECT_FALSE(crosses("out", "far"));
    die_during([&] {
      start(kind);
      return open().install({drop("dst host 10.0.0.1")}, kLife).ok() && !crosses("out", "far") &&
             crosses("far", "out");
    });
    EXPECT_TRUE(test::eventually([] { return crosses("out", "far"); }));
    interface_ = test::port_on(kind, "in");
    EXPECT_TRUE(must(open().list()).rules.empty());

    must(clear_everything());
    EXPECT_TRUE(crosses("far", "out"));
    must(open().clear());
    must(must(Enforcer::open("wire", test::port_on(kind, "on"))).clear());
    EXPECT_EQ(output_of("nft list ruleset; ip link | grep PROMISC; true"), "");
  }
}

TEST_F(Wire, PortsThatTheKernelDoesNotHaveGetAWarning) {
  if (!has_dpdk()) GTEST_SKIP() << "this build has no DPDK";
  const auto first = must(nic::Port::open("dpdk:net_null0", {.ring_size = 64}));
  const auto second = must(nic::Port::open("dpdk:net_null1", {.ring_size = 64}));
  const auto rules = must(WireRules::attach(*first, *second));
  EXPECT_NE(rules->warnings().at(0).find("no bypass"), std::string::npos);
  EXPECT_TRUE(fails_with(WireRules::attach(*first, *second).status(), "another wire"));
}

// DPDK's tap turns a flow into a flower filter on what its interface sends.
TEST_F(Wire, ADeviceTakesOverTheDropsThatItCan) {
  if (std::getenv("GANGLION_IN_GUEST") == nullptr) {
    GTEST_SKIP() << "rte_flow needs a device or flower; `make test-guest` runs this";
  }
  interface_ = "dpdk:net_tap0,iface=tap0";
  wire_.emplace(interface_, "packet:on");
  shell("ip link set tap0 addrgenmode none up");
  Enforcer enforcer = open();
  const auto held = must(enforcer.install(
      {drop("dst host 10.0.0.1 and udp dst port 443"), drop("dst host 10.0.0.2 and ip[8] = 64")},
      kLife));
  EXPECT_TRUE(held.at(0).counters.in_hardware);
  EXPECT_FALSE(held.at(1).counters.in_hardware);

  const Descriptor sender = packet_socket("tap0", ETH_P_IP);
  const Descriptor receiver = packet_socket("far", ETH_P_IP);
  const auto first_to_arrive = [&] {
    for (const char* host : {"10.0.0.1", "10.0.0.2", "10.0.0.3"}) {
      const Frame frame = udp_to(host);
      send(sender.get(), frame.data(), frame.size(), 0);
    }
    return packet_in(next_frame(receiver)).destination.to_string();
  };
  EXPECT_EQ(first_to_arrive(), "10.0.0.3");
  EXPECT_EQ(wire_->first->counters().lost(nic::Loss::kVerdict), 1U);
  must(enforcer.set_allowlist({{prefix("10.9.9.9")}}));
  EXPECT_FALSE(must(enforcer.list()).rules.at(0).counters.in_hardware);
  EXPECT_EQ(first_to_arrive(), "10.0.0.1");
}

}  // namespace
}  // namespace ganglion::rules
