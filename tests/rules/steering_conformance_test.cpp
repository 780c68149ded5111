// The conformance suite's filters and packets, for the back ends that stop nothing.

#include <net/ethernet.h>
#include <sys/socket.h>

#include "rules/bridge_lab.h"

namespace ganglion::rules {
namespace {

class SteeringConformance : public BridgeLab {
 protected:
  std::string back_end() const override { return "steering"; }

  // Calls `check` for each filter that the back end does not refuse.
  static void for_each_rule(Enforcer enforcer, const Rule& pattern,
                            const std::function<uint64_t(const Match&)>& check) {
    for (const Row& row : conformance_rows()) {
      SCOPED_TRACE(row.filter);
      Rule rule = pattern;
      rule.match = drop(row.filter).match;
      const auto installed = enforcer.install({rule}, kLife);
      if (rule.match.framing.vlan_count > 0 ||
          (rule.match.source_mac && rule.action == Action::kReroute)) {
        EXPECT_EQ(installed.status().code(), Code::kUnsupported);
        continue;
      }
      const std::string id = must(installed).at(0).id;
      const uint64_t taken = check(rule.match);
      EXPECT_GT(taken, 0U);
      EXPECT_EQ(must(enforcer.list()).rules.at(0).counters.packets, taken);
      must(enforcer.remove({id}));
    }
  }

  // A router also announces itself, to a group.
  static Frame next_forwarded(const Descriptor& socket, int wait_ms) {
    while (true) {
      Frame frame = next_frame(socket, wait_ms);
      if (frame.empty() || !packet_in(frame).destination.is_multicast_or_broadcast()) return frame;
    }
  }

  static constexpr Limits kWide{kMaxRules, 8, 32};
  const std::vector<Frame> traffic_ = mixed_traffic();
};

TEST_F(SteeringConformance, QdiscMarksWhatTheTwinTakes) {
  const Rule pattern{.action = Action::kPrioritize, .direction = Direction::kOut, .dscp = 46};
  Enforcer keeper = must(Enforcer::open("qdisc", "on"));
  must(keeper.set_allowlist({{prefix("203.0.113.1")}}));  // Or each rule would make the table anew.
  for_each_rule(must(Enforcer::open("qdisc", "on", kWide)), pattern, [&](const Match& match) {
    const std::vector<Frame> arrived = send_through(traffic_);
    uint64_t taken = 0;
    for (size_t index = 0; index < traffic_.size(); ++index) {
      const Frame& sent = traffic_[index];
      const bool is_taken = takes(match, sent);
      taken += is_taken ? 1 : 0;
      // The receiver does not see a VLAN tag.
      if (packet_in(sent).framing.vlan_count > 0) continue;
      EXPECT_EQ(nic::load_be16(&arrived[index].at(14)) != nic::load_be16(&sent[14]), is_taken)
          << index;
    }
    return taken;
  });
}

TEST_F(SteeringConformance, RouteDivertsWhatTheTwinTakes) {
  add_cable("side", "detour");
  shell(
      "ip link del br0 && ip link set in address 2:0:0:0:0:7 && ip link set side arp off && "
      "ip link set on arp off && ip route add default dev on && ip -6 route add default dev on && "
      "cd /proc/sys/net && echo 1 | tee ipv4/ip_forward >ipv6/conf/all/forwarding && "
      "echo 0 | tee ipv4/conf/all/rp_filter >ipv4/conf/in/rp_filter");
  const Descriptor sender = packet_socket("out", 0);
  const Descriptor detour = packet_socket("detour", ETH_P_ALL);
  const Rule pattern{.action = Action::kReroute, .next_interface = "side"};
  for_each_rule(must(Enforcer::open("route", "in", kWide)), pattern, [&](const Match& match) {
    uint64_t taken = 0;
    for (Frame frame : traffic_) {
      std::copy_n(nic::Mac{2, 0, 0, 0, 0, 7}.begin(), 6, frame.begin());
      EXPECT_EQ(send(sender.get(), frame.data(), frame.size(), 0), std::ssize(frame));
      if (!takes(match, frame)) continue;
      ++taken;
      // Forwarding changes only the start of the IP header.
      const Frame arrived = next_forwarded(detour, 2000);
      if (arrived.size() != frame.size() || !std::equal(&frame[26], &frame.back(), &arrived[26])) {
        throw std::runtime_error(fmt::format("{} bytes took the detour for {}, of {}",
                                             arrived.size(), frame.size(),
                                             label_of({.match = match})));
      }
    }
    EXPECT_TRUE(next_forwarded(detour, 0).empty());
    return taken;
  });
}

}  // namespace
}  // namespace ganglion::rules
