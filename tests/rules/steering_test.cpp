// Priorities, shaping and reroutes, on packets that this namespace sends.
//
//   10.0.1.1 on ==== far (10.0.1.2)      10.0.2.1 side ==== detour (10.0.2.2)

#include <net/ethernet.h>
#include <netdb.h>

#include "base/random.h"
#include "base/stopwatch.h"
#include "rules/rule_lab.h"

namespace ganglion::rules {
namespace {

constexpr uint16_t kBulk = 5001;
constexpr uint16_t kStream = 5004;

class Steering : public RuleLab {
 protected:
  void SetUp() override {
    RuleLab::SetUp();
    if (!is_ready()) return;
    add_cable("on", "far");
    add_cable("side", "detour");
    shell(
        "printf 'address add 10.0.%s.1/24 dev %s\\n' 1 on 2 side | ip -batch - && "
        "printf 'address add 2001:db8:%s::1/64 dev %s nodad\\n' 1 on 2 side | ip -batch - && "
        "printf 'neighbour add %s lladdr 2:0:0:0:0:9 dev %s\\n' 10.0.1.2 on 2001:db8:1::2 on "
        "10.0.2.2 side 2001:db8:2::2 side | ip -batch - && "
        "ip route add default via 10.0.1.2 && ip route add default via 2001:db8:1::2");
    far_ = packet_socket("far", ETH_P_ALL);
    detour_ = packet_socket("detour", ETH_P_ALL);
  }

  static void send_to(const std::string& host, uint16_t port, int count = 1) {
    addrinfo* found = nullptr;
    const addrinfo hints{.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_DGRAM};
    ASSERT_EQ(getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found), 0);
    const Descriptor sender(socket(found->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    const Frame payload(1000);
    for (int index = 0; index < count; ++index) {
      sendto(sender.get(), payload.data(), payload.size(), 0, found->ai_addr, found->ai_addrlen);
    }
    freeaddrinfo(found);
  }

  // Leaves out what the kernel says by itself.
  static std::vector<Frame> receive(const Descriptor& socket, size_t count, int wait_ms = 20'000) {
    std::vector<Frame> frames;
    while (frames.size() < count) {
      Frame frame = next_frame(socket, wait_ms);
      if (frame.empty()) break;
      if (frame.size() > 1000) frames.push_back(std::move(frame));
    }
    return frames;
  }

  bool is_rerouted(const std::string& host, uint16_t port) {
    send_to(host, port);
    std::array<size_t, 2> seen{};
    EXPECT_TRUE(test::eventually([&] {
      seen = {receive(far_, 1, 0).size(), receive(detour_, 1, 0).size()};
      return seen[0] + seen[1] > 0;
    }));
    return seen[1] > 0;
  }

  static Rule stream(Action action, const std::string& host) {
    Rule rule = drop(fmt::format("dst host {} and udp dst port {}", host, kStream));
    rule.action = action;
    rule.direction = Direction::kOut;
    if (action == Action::kReroute) {
      rule.next_hop = prefix(rule.match.destination.is_v4() ? "10.0.2.2" : "2001:db8:2::2").first();
    }
    return rule;
  }

  static std::string everything() {
    return output_of(
        "tc qdisc show dev on | sed 's/direct_packets_stat [0-9]*//'; tc class show dev on; "
        "tc filter show dev on; nft list ruleset; ip -4 rule; ip -6 rule; "
        "ip route show table all | grep 'table [0-9]'; true");
  }

  static void build_tree(const std::string& lines) {
    shell("printf 'qdisc add dev on root handle 1: htb default 10\\n" + lines + "' | tc -batch -");
  }

  static constexpr std::array kHosts{"192.0.2.7", "2001:db8:7::7"};
  Descriptor far_;
  Descriptor detour_;
};

constexpr const char* kLeafAlone = "class add dev on parent 1: classid 1:10 htb rate 4mbit\\n";
constexpr const char* kLeafWithQueue =
    "class add dev on parent 1: classid 1:1 htb rate 4mbit\\n"
    "class add dev on parent 1:1 classid 1:10 htb rate 4mbit\\n"
    "qdisc add dev on parent 1:10 handle 10: pfifo limit 200\\n";

TEST_F(Steering, APriorityOvertakesTheQueueWithinTheSitesRate) {
  for (const char* tree : {kLeafAlone, kLeafWithQueue}) {
    SCOPED_TRACE(tree);
    build_tree(tree);
    const std::string before = everything();
    Enforcer enforcer = must(Enforcer::open("qdisc", "on"));
    for (const std::string host : kHosts) {
      Rule rule = stream(Action::kPrioritize, host);
      rule.dscp = 46;
      EXPECT_EQ(must(enforcer.install({rule}, kLife)).at(0).rule, rule);
      const Stopwatch stopwatch;
      send_to(host, kBulk, 60);
      send_to(host, kStream, 30);
      const std::vector<Frame> frames = receive(far_, 90);
      ASSERT_EQ(frames.size(), 90U);
      // No packet adds to the 4 Mbit/s, but for a burst of a few.
      EXPECT_GT(stopwatch.seconds(), 80 * 1000 * 8 / 4e6);
      EXPECT_EQ(packet_in(frames.back()).destination_port, kBulk);
      for (const Frame& frame : frames) {
        const int dscp =
            rule.match.destination.is_v4() ? frame[15] >> 2 : nic::load_be16(&frame[14]) >> 6 & 63;
        ASSERT_EQ(dscp, packet_in(frame).destination_port == kStream ? 46 : 0);
      }
      const Counters counters = must(enforcer.list()).rules.back().counters;
      EXPECT_EQ(counters.packets, 30U);
      EXPECT_GT(counters.bytes, 30'000U);
      EXPECT_EQ(counters.dropped, 0U);
    }
    const Holdings held = must(enforcer.list());
    must(enforcer.remove({held.rules[0].id, held.rules[1].id}));
    EXPECT_EQ(everything(), before);
    shell("tc qdisc del dev on root");
  }
}

TEST_F(Steering, ShapingDelaysThenDropsItsOwnPacketsAndSparesTheAllowlist) {
  const std::string before = everything();
  Enforcer enforcer = must(Enforcer::open("qdisc", "on"));
  for (const std::string host : kHosts) {
    Rule rule = stream(Action::kRateLimit, host);
    rule.bits_per_second = 800'000;
    must(enforcer.install({rule}, kLife));
    const Stopwatch stopwatch;
    send_to(host, kStream, 60);
    send_to(host, kBulk, 20);
    const Counters counters = must(enforcer.list()).rules.back().counters;
    EXPECT_EQ(counters.packets, 60U);
    EXPECT_GT(counters.dropped, 0U);
    const size_t shaped = 60 - counters.dropped;
    EXPECT_GE(shaped, 10U);
    EXPECT_EQ(receive(far_, 20 + shaped).size(), 20 + shaped);
    EXPECT_GT(stopwatch.seconds(), static_cast<double>(shaped - 5) * 8000 / 800'000);

    must(enforcer.set_allowlist({{}, {prefix(host)}}));
    send_to(host, kStream, 60);
    EXPECT_EQ(receive(far_, 60).size(), 60U);
  }
  must(enforcer.clear());
  EXPECT_EQ(everything(), before);
}

TEST_F(Steering, AQueueIsRefusedWhereItWouldDoNothingOrDisturbTheSite) {
  Enforcer enforcer = must(Enforcer::open("qdisc", "on"));
  Rule rule = stream(Action::kPrioritize, kHosts[0]);
  EXPECT_TRUE(fails_with(enforcer.admit(rule).status(), "has no htb"));
  shell("tc qdisc add dev on root tbf rate 1mbit burst 5k limit 9k");
  EXPECT_TRUE(fails_with(enforcer.admit(rule).status(), "below tbf"));
  shell("tc qdisc del dev on root");
  build_tree(std::string(kLeafWithQueue) +
             "filter add dev on parent 1: u32 match u8 0 0 flowid 1:10\\n");
  EXPECT_TRUE(fails_with(enforcer.admit(rule).status(), "both a qdisc and filters"));
  rule.direction = Direction::kIn;
  EXPECT_TRUE(fails_with(enforcer.admit(rule).status(), "arriving packets"));
  rule.dscp = 64;
  EXPECT_TRUE(fails_with(enforcer.admit(rule).status(), "0 to 63"));
}

TEST_F(Steering, ARerouteTakesOnlyItsPacketsAndFallsBackWithItsLink) {
  const std::string before = everything();
  Enforcer enforcer = must(Enforcer::open("route", "on"));
  for (const std::string host : kHosts) {
    const Rule rule = stream(Action::kReroute, host);
    EXPECT_FALSE(is_rerouted(host, kStream));
    EXPECT_EQ(must(enforcer.install({rule}, kLife)).at(0).rule, rule);
    EXPECT_TRUE(is_rerouted(host, kStream));
    EXPECT_FALSE(is_rerouted(host, kBulk));
    EXPECT_EQ(must(enforcer.install({rule}, kLife)).at(0).counters.packets, 1U);
    must(enforcer.set_allowlist({{}, {prefix(host)}}));
    EXPECT_FALSE(is_rerouted(host, kStream));
    must(enforcer.set_allowlist({}));
  }
  Rule nowhere = stream(Action::kReroute, "192.0.2.8");
  nowhere.next_hop = prefix("203.0.113.1").first();
  EXPECT_TRUE(fails_with(enforcer.admit(nowhere).status(), "not a neighbour"));
  nowhere.next_interface = "side";
  const std::string with_rules = output_of("ip rule");
  EXPECT_TRUE(fails_with(enforcer.install({nowhere}, kLife).status(), "ip failed"));
  EXPECT_EQ(output_of("ip rule"), with_rules);

  shell("ip link set side down");
  for (const std::string host : kHosts) EXPECT_FALSE(is_rerouted(host, kStream));
  must(enforcer.clear());
  EXPECT_EQ(everything(), before);
}

TEST_F(Steering, ARuleOnOutgoingPacketsDropsThem) {
  Enforcer enforcer = must(Enforcer::open("nftables", "on"));
  for (const std::string host : kHosts) {
    must(enforcer.install({stream(Action::kDrop, host)}, kLife));
    send_to(host, kStream, 3);
    send_to(host, kBulk);
    EXPECT_EQ(packet_in(receive(far_, 1).at(0)).destination_port, kBulk);
    EXPECT_EQ(must(enforcer.list()).rules.back().counters.dropped, 3U);
  }
}

TEST_F(Steering, NothingIsLeftAfterKillsAtRandomMoments) {
  build_tree(kLeafWithQueue);
  const std::string before = everything();
  const int kills = std::getenv("GANGLION_FULL") != nullptr ? 100 : 12;
  Random random(5);
  for (int round = 0; round < kills; ++round) {
    const bool queues = round % 2 == 0;
    const Rule rule =
        stream(queues ? Action::kPrioritize : Action::kReroute,
               fmt::format(fmt::runtime(round % 4 < 2 ? "192.0.2.{}" : "2001:db8:7::{}"), round));
    const auto install = [&] {
      auto enforcer = Enforcer::open(queues ? "qdisc" : "route", "on");
      return enforcer.ok() && enforcer->install({rule}, Seconds(1)).ok();
    };
    die_during(install,
               round >= kills - 2 ? std::nullopt : std::optional<int>(random.below(40'000)));
  }
  EXPECT_NE(everything(), before);
  usleep(1'000'000);
  EXPECT_TRUE(test::eventually([&] { return everything() == before; })) << everything();
}

TEST_F(Steering, OneCallClearsEveryBackEndEvenWhereTheInterfaceIsGone) {
  build_tree(kLeafAlone);
  const std::string before = everything();
  add_cable("brief", "briefer");
  shell("ethtool -K on rxvlan off >/dev/null");
  for (const char* interface : {"on", "brief"}) {
    must(must(Enforcer::open("route", interface))
             .install({stream(Action::kReroute, kHosts[1])}, kLife));
    must(must(Enforcer::open("nftables", interface)).install({drop("dst host 10.0.0.1")}, kLife));
  }
  must(
      must(Enforcer::open("qdisc", "on")).install({stream(Action::kPrioritize, kHosts[0])}, kLife));
  must(must(Enforcer::open("xdp", "on")).install({drop("dst host 10.0.0.1")}, kLife));
  shell("ip link del brief");
  std::vector<std::string> cleared;
  for (const Cleared& place : must(clear_everything())) {
    must(place.status);
    if (place.interface == "on" && place.ids.size() == 1) cleared.push_back(place.back_end);
  }
  EXPECT_EQ(cleared, (std::vector<std::string>{"qdisc", "route", "nftables", "xdp"}));
  EXPECT_EQ(everything(), before);
  shell("! ip link show on | grep -q xdp");
}

}  // namespace
}  // namespace ganglion::rules
