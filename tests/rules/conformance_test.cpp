// The same packets through every back end and through the matcher that the twin uses.
//
//   out ==== in [back end, bridge] on ==== far

#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <sys/ioctl.h>

#include "base/stopwatch.h"
#include "nic/port/xdp_redirect.h"
#include "rules/bridge_lab.h"
#include "rules/random_match.h"

namespace ganglion::rules {
namespace {

class Conformance : public BridgeLab, public ::testing::WithParamInterface<std::string> {
 protected:
  std::string back_end() const override { return GetParam(); }
};

TEST_P(Conformance, EachRuleAgreesWithTheTwinOrIsRefusedByName) {
  const std::vector<Frame> traffic = mixed_traffic();
  Enforcer enforcer = open();
  for (const Row& row : conformance_rows()) {
    SCOPED_TRACE(row.filter);
    const Rule rule = drop(row.filter);
    const auto installed = enforcer.install({rule}, kLife);
    const std::string lacks = is("ovs") || is("tc") ? row.flow_table_lacks
                              : is("nftables")      ? row.nftables_lacks
                                                    : "";
    if (!lacks.empty()) {
      EXPECT_TRUE(fails_with(installed.status(), lacks));
      EXPECT_EQ(installed.status().code(), Code::kUnsupported);
      continue;
    }
    const HeldRule held = must(installed).at(0);
    EXPECT_EQ(held.rule.match, rule.match);
    EXPECT_GT(expect_agreement(enforcer, traffic), 0U);
    must(enforcer.remove({held.id}));
  }
  EXPECT_EQ(expect_agreement(enforcer, traffic), 0U);
}

TEST_P(Conformance, TheFirstOfManyRandomRulesDecidesAndTheAllowlistWins) {
  const std::vector<Frame> traffic = mixed_traffic();
  Enforcer enforcer = open();
  Random random(3);
  std::vector<Rule> rules;
  std::vector<std::string> ids;
  while (rules.size() < (is("tc") ? 40 : 150)) {
    const Rule rule{.match = random_match(random, packet_in(traffic[random.below(800)]))};
    const Result<Rule> admitted = enforcer.admit(rule);
    if (!admitted.ok()) {
      ASSERT_EQ(admitted.status().code(), Code::kUnsupported) << admitted.status().message();
    } else if (rule.match.conditions.size() > 2) {
      rules.push_back(rule);
    }
  }
  rules.push_back(drop("dst host 2001:db8::1"));
  for (const HeldRule& held : must(enforcer.install(rules, kLife))) ids.push_back(held.id);
  const Holdings listed = must(enforcer.list());
  ASSERT_EQ(listed.rules.size(), ids.size());
  for (size_t index = 0; index < ids.size(); ++index) EXPECT_EQ(listed.rules[index].id, ids[index]);
  const size_t dropped = expect_agreement(enforcer, traffic);

  const Allowlist allowed{{prefix("10.0.3.232/31"), prefix("2001:db8::3e8")},
                          {prefix("10.0.0.2"), prefix("2001:db8::100/120")}};
  must(enforcer.set_allowlist(allowed));
  EXPECT_EQ(must(open().list()).allowlist, allowed);
  EXPECT_LT(expect_agreement(enforcer, traffic, allowed), dropped);

  must(enforcer.set_allowlist({{prefix("::/0")}}));
  EXPECT_GT(expect_agreement(enforcer, traffic, {{prefix("::/0")}}), 0U);
  ids.resize(ids.size() / 2);
  must(enforcer.remove(ids, {{prefix("::/0")}}));
  EXPECT_GT(expect_agreement(enforcer, traffic), 0U);
}

TEST_P(Conformance, OnlyAnOuterRuleTakesATunnelByItsOuterHeaders) {
  Enforcer enforcer = open();
  std::vector<Rule> rules{drop("dst host 198.18.0.2"), drop("dst host 2001:db8:ffff::2")};
  must(enforcer.install(rules, kLife));
  std::vector<Frame> traffic = mixed_traffic();
  traffic.push_back(udp_to("198.18.0.2"));
  EXPECT_EQ(expect_agreement(enforcer, traffic), 1U);

  for (Rule& rule : rules) rule.match.headers = Headers::kOuter;
  EXPECT_EQ(must(enforcer.install(rules, kLife)).at(1).rule, rules[1]);
  const size_t tunnelled = std::count_if(traffic.begin(), traffic.end(), [](const Frame& frame) {
    const nic::Framing framing = packet_in(frame).framing;
    return framing.tunnel != nic::Tunnel::kNone && framing.vlan_count == 0;
  });
  EXPECT_GT(tunnelled, 100U);
  EXPECT_EQ(expect_agreement(enforcer, traffic), tunnelled + 1);
}

TEST_P(Conformance, ARuleOnWrappedHeadersAgreesOrIsRefused) {
  const std::vector<Frame> traffic = mixed_traffic();
  Enforcer enforcer = open();
  std::vector<Rule> rules;
  for (const Frame& frame : traffic) {
    const nic::Packet packet = packet_in(frame);
    if (!is_wrapped(packet.framing) || rules.size() == 40) continue;
    rules.push_back({.match = {packet.framing, nic::Prefix(packet.destination)}});
    EXPECT_EQ(enforcer.admit(rules.back()).status().code(),
              is("wire") ? Code::kOk : Code::kUnsupported);
  }
  if (!is("wire")) return;
  must(enforcer.install(rules, kLife));
  EXPECT_GE(expect_agreement(enforcer, traffic), 40U);
}

TEST_P(Conformance, ARateLimitLetsItsRateThrough) {
  Enforcer enforcer = open();
  for (const std::string host : {"10.0.0.1", "2001:db8::1"}) {
    const Rule limit{Action::kRateLimit, drop("dst host " + host).match, 200};
    const Stopwatch stopwatch;
    must(enforcer.install({limit}, kLife));
    uint64_t passed = 0;
    for (int round = 0; round < 4; ++round) {
      usleep(110'000);
      const std::vector<bool> fates = pass(std::vector(500, udp_to(host)));
      passed += std::count(fates.begin(), fates.end(), true);
    }
    // Each pause refills the burst of 20.
    EXPECT_GE(passed, 4 * 20U);
    EXPECT_LE(passed, 25 + 200 * stopwatch.seconds());
    EXPECT_TRUE(passes(udp_to("10.0.0.2")));
    settle();
    const HeldRule held = must(enforcer.list()).rules.back();
    EXPECT_EQ(held.rule.packets_per_second, 200U);
    EXPECT_EQ(held.counters.packets, 2000U);
    EXPECT_EQ(held.counters.dropped, 2000 - passed);
  }
}

TEST_P(Conformance, RulesExpireAfterTheirProcessIsKilledUnlessRenewed) {
  const std::vector<Rule> rules{drop("dst host 10.0.0.1"), drop("dst host 2001:db8::1"),
                                drop("dst host 10.0.0.2")};
  const std::vector<Frame> frames{udp_to("10.0.0.1"), udp_to("2001:db8::1"), udp_to("10.0.0.2")};
  const Seconds life(is("tc") ? 20 : 3);  // tc runs under emulation.
  const auto install = [&] { return open().install(rules, life).ok(); };
  // A wire's threads run in this process, and may hold the allocator's lock across a fork.
  if (is("wire")) {
    ASSERT_TRUE(install());
  } else {
    die_during(install);
  }
  const Stopwatch age;
  EXPECT_EQ(pass(frames), std::vector({false, false, false}));

  settle();
  Enforcer heir = open();
  const Holdings found = must(heir.list());
  ASSERT_EQ(found.rules.size(), 3U);
  EXPECT_EQ(found.rules[1].rule.match, rules[1].match);
  EXPECT_LE(found.rules[1].remaining, life);
  const HeldRule renewed = must(heir.install({rules[2]}, kLongestLife)).at(0);
  EXPECT_EQ(renewed.id, found.rules[2].id);
  EXPECT_EQ(renewed.counters.dropped, 1U);
  EXPECT_NEAR(renewed.remaining.count(), kLongestLife.count(), 60);

  usleep(static_cast<useconds_t>(std::max(life.count() - age.seconds(), 0.0) * 1e6));
  for (int tries = 0; tries < 30 && !(passes(frames[0]) && passes(frames[1])); ++tries) {
    usleep(200'000);
  }
  EXPECT_EQ(pass(frames), std::vector({true, true, false}));
  EXPECT_EQ(must(heir.list()).rules.size(), 1U);
  EXPECT_EQ(must(heir.install({rules[0]}, kLife)).at(0).counters.packets, 0U);
  EXPECT_EQ(pass(frames), std::vector({false, true, false}));
}

TEST_P(Conformance, OthersRulesKeepWorkingAndClearingLeavesNoTrace) {
  // A wire is alone on its ports, so there the others' rule stands behind it.
  const std::string at = is("wire") ? "egress device on" : "ingress device in";
  shell(is("tc") ? "tc qdisc add dev in clsact && tc filter add dev in ingress protocol ip flower "
                   "dst_ip 10.0.0.3 action drop"
        : is("ovs")
            ? "ovs-ofctl -OOpenFlow13 add-meter br0 meter=1,pktps,band=type=drop,rate=9 && "
              "ovs-ofctl add-flow br0 ip,nw_dst=10.0.0.3,actions=drop"
            : "nft 'add table netdev theirs; add chain netdev theirs c { type filter hook " + at +
                  " priority 0; }; add rule netdev theirs c @nh,128,32 0x0a000003 drop'");
  Enforcer neighbour = must(Enforcer::open(GetParam(), is("wire") ? "packet:on" : "on"));
  if (is("xdp")) shell("ethtool -K on rxvlan off >/dev/null");
  must(neighbour.install({{Action::kRateLimit, drop("dst host 10.0.0.2").match, 1}}, kLife));
  const std::string before = everything();
  const std::vector<Frame> frames{udp_to("10.0.0.1"), udp_to("10.0.0.2"), udp_to("10.0.0.3")};

  Enforcer enforcer = open();
  must(enforcer.install(
      {drop("dst host 10.0.0.1"), {Action::kRateLimit, drop("dst net 10.0.0.0/24").match, 999}},
      kLife));
  EXPECT_NE(everything(), before);
  EXPECT_EQ(pass(frames), std::vector({false, true, false}));
  must(enforcer.set_allowlist({{prefix("10.9.9.9")}}));
  EXPECT_EQ(pass(frames), std::vector({true, true, false}));
  must(enforcer.clear());
  must(enforcer.clear());
  EXPECT_EQ(everything(), before);
  EXPECT_EQ(pass(frames), std::vector({true, true, false}));
  EXPECT_EQ(must(neighbour.list()).rules.size(), 1U);
}

TEST_P(Conformance, WhatBreaksALimitChangesNothing) {
  Enforcer enforcer = open({.max_rules = 2});
  const Rule good = drop("dst host 10.0.0.1");
  const std::string id = must(enforcer.install({drop("dst host 10.0.0.9")}, kLife)).at(0).id;
  const auto refusal = [&](const Rule& bad) {
    return enforcer.install({good, bad}, kLife).status();
  };
  EXPECT_TRUE(fails_with(refusal(drop("dst net 10.0.0.0/23")), "rule 2: 10.0.0.0/23 is wider"));
  EXPECT_TRUE(fails_with(refusal(drop("dst net 2001:db8::/47")), "limit of /48"));
  EXPECT_TRUE(fails_with(refusal(drop("dst host 10.0.0.2")), "the limit is 2"));
  EXPECT_TRUE(fails_with(refusal({Action::kRateLimit, good.match}), "needs 1 to"));
  EXPECT_TRUE(fails_with(refusal({Action::kChallenge, good.match}), "for TCP alone"));
  Rule crowded = good;
  for (uint32_t host = 0; host < 97; ++host)
    crowded.match.sources.push_back(nic::Address::v4(host));
  EXPECT_TRUE(fails_with(refusal(crowded), "more than 96 sources"));
  for (const double seconds : {0.0, -1.0, 43201.0}) {
    EXPECT_TRUE(fails_with(enforcer.install({good}, Seconds(seconds)).status(), "must expire"));
  }
  EXPECT_TRUE(fails_with(enforcer.remove({id, "0"}), "no rule 0"));
  EXPECT_TRUE(fails_with(enforcer.remove({id}, {{prefix("::1")}}), "no entry ::1"));
  EXPECT_EQ(pass({udp_to("10.0.0.1"), udp_to("10.0.0.9")}), std::vector({true, false}));
}

TEST_P(Conformance, HoldsItsFullNumberOfRules) {
  std::vector<Rule> rules(kMaxRules);
  for (uint32_t index = 0; index < kMaxRules; ++index) {
    rules[index].match.destination = nic::Prefix(nic::Address::v4(0x0a000000 + index));
  }
  // The largest rule, whose label is longest too.
  for (uint32_t index = 0; index < kMaxSourcesInRule; ++index) {
    rules.back().match.sources.push_back(nic::Address::v4(0x0a090909 - index));
  }
  must(open().install(rules, kLife));
  EXPECT_EQ(pass({udp_to("10.0.0.0"), udp_to("10.0.3.255"), udp_to("10.0.4.0")}),
            std::vector({false, false, true}));
}

TEST_P(Conformance, SaysWhatStandsInItsWayAndLeavesThatAlone) {
  const auto refusal = [this] {
    return open().install({drop("dst host 10.0.0.1")}, kLife).status();
  };
  if (is("ovs")) {
    shell("ovs-ofctl set-frags br0 normal");
    EXPECT_TRUE(fails_with(refusal(), "set-frags br0 nx-match"));
    EXPECT_TRUE(fails_with(Enforcer::open("ovs", "far").status(), "far"));
  } else if (is("wire")) {
    Enforcer idle = must(Enforcer::open("wire", "far"));
    EXPECT_TRUE(fails_with(idle.admit(drop("dst host 10.0.0.1")).status(), "no wire runs on far"));
  } else if (is("tc")) {
    const std::string before = everything();
    Settings settings;
    settings.offload = "require";
    Enforcer strict = must(Enforcer::open("tc", "in", {}, settings));
    EXPECT_TRUE(
        fails_with(strict.install({drop("dst host 10.0.0.1")}, kLife).status(), "tc refused"));
    EXPECT_EQ(everything(), before);
  } else if (is("xdp")) {
    shell("ethtool -K in rxvlan on >/dev/null");
    EXPECT_TRUE(fails_with(refusal(), "ethtool -K in rxvlan off"));
    shell("ethtool -K in rxvlan off >/dev/null");
    auto theirs = must(nic::XdpRedirect::load(1));
    must(theirs.attach(static_cast<int>(if_nametoindex("in"))));
    const std::string before = everything();
    EXPECT_TRUE(fails_with(refusal(), "another XDP program"));
    must(open().clear());
    EXPECT_EQ(everything(), before);
  } else {
    shell("nft add table inet ganglion_in");
    EXPECT_TRUE(fails_with(refusal(), "not made by"));
    EXPECT_TRUE(fails_with(open().clear(), "not made by"));
    shell("nft list table inet ganglion_in >/dev/null");
  }
}

INSTANTIATE_TEST_SUITE_P(BackEnds, Conformance,
                         ::testing::Values("nftables", "ovs", "xdp", "tc", "wire"),
                         [](const auto& instance) { return instance.param; });

using XdpInDriver = RuleLab;

TEST_F(XdpInDriver, AttachesDropsAndLeaves) {
  const Descriptor tap(::open("/dev/net/tun", O_RDWR | O_CLOEXEC));
  ifreq request{};
  std::strcpy(request.ifr_name, "tap0");
  request.ifr_flags = IFF_TAP | IFF_NO_PI;
  ASSERT_EQ(ioctl(tap.get(), TUNSETIFF, &request), 0);
  shell("ip link set tap0 up");
  Enforcer enforcer = must(Enforcer::open("xdp", "tap0"));
  must(enforcer.install({drop("dst host 10.0.0.1")}, kLife));
  shell("ip link show tap0 | grep -q ' xdp '");
  for (const Frame& frame : {udp_to("10.0.0.1"), udp_to("10.0.0.2")}) {
    ASSERT_EQ(write(tap.get(), frame.data(), frame.size()), std::ssize(frame));
  }
  EXPECT_EQ(must(enforcer.list()).rules.at(0).counters.dropped, 1U);
  must(enforcer.clear());
  shell("! ip link show tap0 | grep -q xdp");
}

}  // namespace
}  // namespace ganglion::rules
