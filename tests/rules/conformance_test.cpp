// The same packets through every back end and through the matcher that the twin uses.
//
//   out ==== in [back end, bridge] on ==== far

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/if_packet.h>
#include <linux/if_tun.h>
#include <net/ethernet.h>
#include <net/if.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>

#include "base/process.h"
#include "base/stopwatch.h"
#include "nic/packet/builder.h"
#include "nic/packet/parser.h"
#include "nic/port/xdp_redirect.h"
#include "packets/lab.h"
#include "packets/packets.h"
#include "rules/enforce/enforcer.h"
#include "rules/filter_parser.h"
#include "rules/random_match.h"
#include "support/helpers.h"

namespace ganglion::rules {
namespace {

using test::fails_with;
using test::must;
using Frame = std::vector<uint8_t>;

constexpr Seconds kLife{600};

Rule drop(const std::string& filter) { return {.match = must(parse_filter(filter))}; }
nic::Prefix prefix(std::string_view text) { return must(nic::Prefix::parse(text)); }
std::string output_of(const std::string& command) { return must(run_tool({"sh", "-c", command})); }

// Its payload reads as ports 53 and 443, to catch a back end that finds ports in a later fragment.
Frame frame_of(const nic::Packet& packet) {
  Frame payload{0, 53, 1, 187};
  payload.resize(1500, 2);
  return build_frame(packet, payload).bytes;
}

// Puts IPv4 options, or an IPv6 extension header, into a plain frame.
void add_options(Frame& frame, bool v4) {
  const auto put = [&](size_t at, uint32_t value) {
    frame[at] = value >> 8;
    frame[at + 1] = value;
  };
  if (!v4) {
    const uint8_t next = std::exchange(frame[20], 60);
    frame.insert(frame.begin() + 54, {next, 0, 1, 4, 0, 0, 0, 0});
    return put(18, frame.size() - 54);
  }
  frame.insert(frame.begin() + 34, {1, 1, 1, 1});
  frame[14] = 0x46;
  put(16, frame.size() - 14);
  put(24, 0);
  uint32_t sum = 0;
  for (size_t at = 14; at < 38; at += 2) sum += nic::load_be16(&frame[at]);
  put(24, 0xffff - ((sum - 1) % 0xffff + 1));
}

struct Traffic {
  void add(Frame frame) {
    nic::Bytes payload;
    const nic::Frame view{frame, 0, static_cast<uint32_t>(frame.size())};
    ASSERT_EQ(parse(view, packets.emplace_back(), payload), nic::ParseOutcome::kParsed);
    frames.push_back(std::move(frame));
  }

  std::vector<Frame> frames;
  std::vector<nic::Packet> packets;
};

Traffic mixed_traffic() {
  Random random(8);
  Traffic traffic;
  const std::vector<nic::Framing> framings = test::every_framing();
  for (size_t index = 0; index < 800; ++index) {
    const bool v4 = random.chance(0.5);
    nic::Framing framing = framings[index % 4 == 0 ? random.below(framings.size()) : 0];
    if (index % 8 == 1) framing = framings[random.between(1, 2)];
    if (index % 32 == 1) framing.vlans[0] = 8;
    Frame frame = frame_of(test::random_packet(random, framing, v4));
    if (index % 8 == 2) add_options(frame, v4);
    traffic.add(std::move(frame));
  }
  return traffic;
}

Frame udp_to(std::string_view destination) {
  return frame_of({.source = prefix("10.9.9.9").first(),
                   .destination = prefix(destination).first(),
                   .payload_length = 20,
                   .source_port = 53,
                   .destination_port = 443,
                   .source_mac = {2, 0, 0, 0, 0, 1},
                   .protocol = nic::protocol::kUdp,
                   .ttl = 64});
}

class Conformance : public test::Lab, public ::testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    Lab::SetUp();
    if (IsSkipped() || HasFatalFailure()) return;
    add_cable("out", "in");
    add_cable("on", "far");
    if (is("ovs")) {
      start_ovs();
    } else {
      shell(
          "ethtool -K in rxvlan off >/dev/null && ip link add br0 type bridge && "
          "ip link set in master br0 && ip link set on master br0 && ip link set br0 up");
    }
    sender_ = packet_socket("out", 0);
    receiver_ = packet_socket("far", ETH_P_ALL);
  }

  void TearDown() override {
    for (const pid_t daemon : daemons_) {
      kill(daemon, SIGKILL);
      waitpid(daemon, nullptr, 0);
    }
    Lab::TearDown();
  }

  static bool is(std::string_view back_end) { return GetParam() == back_end; }
  static Enforcer open(Limits limits = {kMaxRules, 8, 32}) {
    return must(Enforcer::open(GetParam(), "in", limits));
  }

  // OVS brings its datapath and its counters up to date a moment after a change.
  static void settle() {
    if (is("ovs")) shell("ovs-appctl revalidator/purge");
  }

  // Which of the frames come out at the far end. Each is known by its destination MAC.
  std::vector<bool> pass(std::vector<Frame> frames) {
    constexpr size_t kAtOnce = 32;
    settle();
    std::vector<bool> passed(frames.size());
    for (size_t index = 0; index < frames.size(); ++index) {
      send_as(index, frames[index]);
      if (index % kAtOnce == kAtOnce - 1) drain(passed);
    }
    // OVS may send a batch out of order.
    drain(passed);
    drain(passed);
    return passed;
  }

  bool passes(const Frame& frame) { return pass({frame})[0]; }

  // Checks the packets and the counters against the matcher. Returns how many were dropped.
  size_t expect_agreement(Enforcer& enforcer, const Traffic& traffic,
                          const Allowlist& allowed = {}) {
    settle();
    const Holdings before = must(enforcer.list());
    const std::vector<bool> passed = pass(traffic.frames);
    std::vector<uint64_t> counts(before.rules.size());
    size_t wrong = 0;
    for (size_t index = 0; index < passed.size(); ++index) {
      const nic::Packet& p = traffic.packets[index];
      size_t taker = 0;
      while (taker < counts.size() && !before.rules[taker].rule.match.matches(p)) ++taker;
      bool is_dropped = taker < counts.size();
      for (const auto& entry : allowed.sources) is_dropped &= !entry.contains(p.source);
      for (const auto& entry : allowed.destinations) is_dropped &= !entry.contains(p.destination);
      if (is_dropped) ++counts[taker];
      if (passed[index] == is_dropped && ++wrong <= 3) {
        ADD_FAILURE() << "packet " << index << (is_dropped ? " got through" : " was lost");
      }
    }
    settle();
    const Holdings after = must(enforcer.list());
    for (size_t index = 0; index < counts.size(); ++index) {
      const Counters& was = before.rules[index].counters;
      const Counters& now = after.rules.at(index).counters;
      const std::string label = label_of(before.rules[index].rule);
      EXPECT_EQ(now.packets - was.packets, counts[index]) << label;
      EXPECT_EQ(now.dropped - was.dropped, counts[index]) << label;
    }
    return std::count(passed.begin(), passed.end(), false);
  }

  // All that the data plane holds, whoever's it is.
  static std::string everything() {
    if (!is("ovs")) return output_of("nft -s list ruleset; ip link show in");
    return output_of(
        "ovs-ofctl -OOpenFlow13 --no-stats dump-flows br0 | sort; "
        "ovs-ofctl -OOpenFlow13 dump-meters br0");
  }

 private:
  static Descriptor packet_socket(const char* interface, uint16_t protocol) {
    Descriptor made(socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0));
    const sockaddr_ll address{AF_PACKET, htons(protocol),
                              static_cast<int>(if_nametoindex(interface))};
    EXPECT_EQ(bind(made.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
    return made;
  }

  void send_as(uint32_t number, Frame& frame) {
    frame[1] = 0xaa;
    std::memcpy(&frame[2], &number, sizeof number);
    ASSERT_EQ(send(sender_.get(), frame.data(), frame.size(), 0), std::ssize(frame));
  }

  // Sends a frame that is not IP, and receives until that arrives.
  void drain(std::vector<bool>& passed) {
    Frame frame{2, 0, 0, 0, 0, 0, 2, 0, 0, 0, 0, 1, 0x88, 0xb5};
    frame.resize(60);
    send_as(UINT32_MAX, frame);
    pollfd waiting{receiver_.get(), POLLIN};
    while (poll(&waiting, 1, 20'000) == 1 && recv(receiver_.get(), frame.data(), 6, 0) == 6) {
      if (frame[1] != 0xaa) continue;
      const auto number = nic::load_native<uint32_t>(&frame[2]);
      if (number == UINT32_MAX) return;
      passed.at(number) = true;
    }
    throw std::runtime_error("nothing gets through");
  }

  void start_daemon(const std::string& command) {
    const pid_t child = fork();
    ASSERT_GE(child, 0);
    if (child == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      execlp("sh", "sh", "-c",
             ("exec " + command + " --pidfile -vconsole:off -vsyslog:off").c_str(), nullptr);
      _exit(127);
    }
    daemons_.push_back(child);
  }

  void start_ovs() {
    for (const char* name : {"OVS_RUNDIR", "OVS_DBDIR", "OVS_LOGDIR", "OVS_SYSCONFDIR"}) {
      setenv(name, folder_.path().c_str(), 1);
    }
    shell("ovsdb-tool create $OVS_DBDIR/conf.db");
    start_daemon("ovsdb-server $OVS_DBDIR/conf.db --remote=punix:$OVS_RUNDIR/db.sock");
    ASSERT_TRUE(test::eventually([] { return run_tool({"ovs-vsctl", "--no-wait", "init"}).ok(); }));
    start_daemon("ovs-vswitchd --disable-system");
    shell(
        "ovs-vsctl --timeout=60 add-br br0 -- set bridge br0 datapath_type=netdev -- "
        "add-port br0 in -- add-port br0 on && ovs-ofctl set-frags br0 nx-match");
  }

  test::TempDir folder_;
  std::vector<pid_t> daemons_;
  Descriptor sender_;
  Descriptor receiver_;
};

struct Row {
  std::string filter;
  std::string ovs_lacks;
  std::string nftables_lacks;
};

std::vector<Row> table() {
  const std::string v4 = "dst net 10.0.0.0/23 and ";
  const std::string v6 = "dst net 2001:db8::/64 and ";
  const std::string tcp6 = v6 + "tcp and ";
  return {
      {"dst host 10.0.0.1"},
      {"dst net 10.0.0.0/24"},
      {"dst host 2001:db8::2"},
      {"dst net 2001:db8::/120"},
      {"dst net 2001:db8::/32"},
      {v4 + "udp src port 53"},
      {v4 + "(tcp src portrange 50-79 or tcp src portrange 1024-65535) and tcp dst port 443"},
      {v4 + "udp src portrange 0-60"},
      {v4 + "(ip[9] = 0 or ip[9] >= 18)"},
      {v4 + "udp and ip[6:2] & 0x1fff != 0"},
      {v4 + "ip[6:2] & 0x1fff = 0"},
      {v4 + "(tcp[13] = 0x02 or tcp[13] = 0x10)"},
      {v4 + "icmp[0] = 3 and icmp[1] = 0"},
      {v4 + "ip[8] >= 48 and ip[8] <= 52"},
      {v4 + "(src host 10.0.3.232 or src host 10.0.3.234)"},
      {v4 + "not src host 10.0.3.233", "spared sources"},
      {v4 + "(ip[2:2] <= 60 or ip[2:2] >= 1228)", "packet length"},
      {v4 + "tcp[12] >> 4 = 6", "TCP header length"},
      {v4 + "tcp[20:4] != 0x020405b4", "TCP header length"},
      {v4 + "tcp[14:2] = 0", "TCP window"},
      {v4 + "udp src portrange 1-65534 and udp dst portrange 1-2000 and ip[8] >= 9", "512 flows"},
      {"ether src 02:00:00:00:00:02 and dst host 10.0.0.2"},
      {"vlan 7 and " + v4 + "udp"},
      {"vlan 7 and dst host 2001:db8::1"},
      {"vlan 7 and vlan 300 and " + v4 + "tcp", "one VLAN tag", "one VLAN tag"},
      {v6 + "src host 2001:db8::3e8 and ip6[7] = 64"},
      {v6 + "udp src port 53", "IPv6 protocol"},
      {v6 + "ip6[6] = 44", "IPv6 protocol"},
      {v6 + "icmp6 and ip6[40] = 8 and ip6[41] = 3", "IPv6 protocol"},
      {v6 + "ip6[4:2] + 40 >= 88 and ip6[4:2] + 40 <= 1248", "packet length"},
      {tcp6 + "ip6[53] = 0x12 and ip6[54:2] > 0", "TCP window"},
      {tcp6 + "ip6[60:4] = 0x0101080a and not src host 2001:db8::3e9", "spared sources"},
  };
}

TEST_P(Conformance, EachRuleAgreesWithTheTwinOrIsRefusedByName) {
  const Traffic traffic = mixed_traffic();
  Enforcer enforcer = open();
  for (const Row& row : table()) {
    SCOPED_TRACE(row.filter);
    const Rule rule = drop(row.filter);
    const auto installed = enforcer.install({rule}, kLife);
    const std::string lacks = is("ovs") ? row.ovs_lacks : is("nftables") ? row.nftables_lacks : "";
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
  const Traffic traffic = mixed_traffic();
  Enforcer enforcer = open();
  Random random(3);
  std::vector<Rule> rules;
  std::vector<std::string> ids;
  while (rules.size() < 150) {
    const Rule rule{.match = random_match(random, traffic.packets[random.below(800)])};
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

TEST_P(Conformance, ATunnelIsNotTakenForItsOuterHeaders) {
  Enforcer enforcer = open();
  must(enforcer.install({drop("dst host 198.18.0.2"), drop("dst host 2001:db8:ffff::2")}, kLife));
  Traffic traffic = mixed_traffic();
  traffic.add(udp_to("198.18.0.2"));
  EXPECT_EQ(expect_agreement(enforcer, traffic), 1U);
  EXPECT_TRUE(fails_with(enforcer.admit(drop("dst host ::1 and ip6[6] = 47")).status(), "tunnel"));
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
  const pid_t child = fork();
  ASSERT_GE(child, 0);
  if (child == 0) {
    auto doomed = Enforcer::open(GetParam(), "in");
    if (doomed.ok() && doomed->install(rules, Seconds(4)).ok()) raise(SIGKILL);
    _exit(1);
  }
  int status = 0;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  ASSERT_TRUE(WIFSIGNALED(status));
  EXPECT_EQ(pass(frames), std::vector({false, false, false}));

  settle();
  Enforcer heir = open();
  const Holdings found = must(heir.list());
  ASSERT_EQ(found.rules.size(), 3U);
  EXPECT_EQ(found.rules[1].rule.match, rules[1].match);
  EXPECT_LE(found.rules[1].remaining, Seconds(4));
  const HeldRule renewed = must(heir.install({rules[2]}, kLongestLife)).at(0);
  EXPECT_EQ(renewed.id, found.rules[2].id);
  EXPECT_EQ(renewed.counters.dropped, 1U);
  EXPECT_NEAR(renewed.remaining.count(), kLongestLife.count(), 60);

  sleep(4);
  for (int tries = 0; tries < 30 && !(passes(frames[0]) && passes(frames[1])); ++tries) {
    usleep(200'000);
  }
  EXPECT_EQ(pass(frames), std::vector({true, true, false}));
  EXPECT_EQ(must(heir.list()).rules.size(), 1U);
  EXPECT_EQ(must(heir.install({rules[0]}, kLife)).at(0).counters.packets, 0U);
  EXPECT_EQ(pass(frames), std::vector({false, true, false}));
}

TEST_P(Conformance, OthersRulesKeepWorkingAndClearingLeavesNoTrace) {
  shell(is("ovs")
            ? "ovs-ofctl -OOpenFlow13 add-meter br0 meter=1,pktps,band=type=drop,rate=9 && "
              "ovs-ofctl add-flow br0 ip,nw_dst=10.0.0.3,actions=drop"
            : "nft 'add table netdev theirs; add chain netdev theirs c { type filter hook "
              "ingress device in priority 0; }; add rule netdev theirs c ip daddr 10.0.0.3 drop'");
  Enforcer neighbour = must(Enforcer::open(GetParam(), "on"));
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
  const auto refusal = [] { return open().install({drop("dst host 10.0.0.1")}, kLife).status(); };
  if (is("ovs")) {
    shell("ovs-ofctl set-frags br0 normal");
    EXPECT_TRUE(fails_with(refusal(), "set-frags br0 nx-match"));
    EXPECT_TRUE(fails_with(Enforcer::open("ovs", "far").status(), "far"));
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

INSTANTIATE_TEST_SUITE_P(BackEnds, Conformance, ::testing::ValuesIn(back_end_names()),
                         [](const auto& instance) { return instance.param; });

using XdpInDriver = test::Lab;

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
