#include "rules/bridge_lab.h"

#include <net/ethernet.h>
#include <sys/socket.h>

#include "base/process.h"
#include "nic/packet/parser.h"

namespace ganglion::rules {
namespace {

bool is_spared(const Allowlist& allowed, const Match& match, const Frame& frame) {
  nic::Packet packet = packet_in(frame);
  nic::Bytes payload;
  if (match.is_outer()) parse_outer({frame, 0, packet.wire_length}, packet, payload);
  const auto has = [](const std::vector<nic::Prefix>& list, nic::Address address) {
    return std::any_of(list.begin(), list.end(),
                       [&](const auto& entry) { return entry.contains(address); });
  };
  return has(allowed.sources, packet.source) || has(allowed.destinations, packet.destination);
}

}  // namespace

TestWire::TestWire(const std::string& first_port, const std::string& second_port)
    : first(must(nic::Port::open(first_port, {.ring_size = 512}))),
      second(must(nic::Port::open(second_port, {.ring_size = 512}))),
      rules(must(WireRules::attach(*first, *second))),
      loop(must(start_wire(*first, *second, {},
                           [this](size_t queue, size_t side, auto frames, auto verdicts) {
                             rules->judge(queue, side, frames, verdicts);
                           }))) {}

void BridgeLab::SetUp() {
  RuleLab::SetUp();
  if (!is_ready()) return;
  add_cable("out", "in");
  add_cable("on", "far");
  if (is("tc") &&
      !run_tool({"sh", "-c", "tc qdisc add dev lo clsact && tc filter add dev lo ingress flower"})
           .ok()) {
    ASSERT_EQ(std::getenv("GANGLION_IN_GUEST"), nullptr) << "the guest's kernel has no flower";
    GTEST_SKIP() << "this kernel has no flower; `make test-guest` runs this on one that has";
  }
  if (is("ovs")) {
    start_ovs();
  } else if (is("wire")) {
    interface_ = test::port_on(port_kind(), "in");
    if (!port_kind().empty()) wire_.emplace(interface_, test::port_on(port_kind(), "on"));
  } else {
    shell(
        "ethtool -K in rxvlan off >/dev/null && ip link add br0 type bridge && "
        "ip link set in master br0 && ip link set on master br0 && ip link set br0 up");
  }
  sender_ = packet_socket("out", 0);
  receiver_ = packet_socket("far", ETH_P_ALL);
}

void BridgeLab::TearDown() {
  wire_.reset();
  RuleLab::TearDown();
}

Enforcer BridgeLab::open(Limits limits) const {
  return must(Enforcer::open(back_end(), interface_, limits));
}

void BridgeLab::settle() const {
  if (is("ovs")) shell("ovs-appctl revalidator/purge");
}

// Each frame is known by its destination MAC.
std::vector<Frame> BridgeLab::send_through(std::vector<Frame> frames) {
  constexpr size_t kAtOnce = 32;
  settle();
  std::vector<Frame> arrived(frames.size());
  for (size_t index = 0; index < frames.size(); ++index) {
    send_as(index, frames[index]);
    if (index % kAtOnce == kAtOnce - 1) drain(arrived);
  }
  // OVS may send a batch out of order.
  drain(arrived);
  drain(arrived);
  return arrived;
}

std::vector<bool> BridgeLab::pass(std::vector<Frame> frames) {
  std::vector<bool> passed;
  for (const Frame& frame : send_through(std::move(frames))) passed.push_back(!frame.empty());
  return passed;
}

size_t BridgeLab::expect_agreement(Enforcer& enforcer, const std::vector<Frame>& traffic,
                                   const Allowlist& allowed) {
  settle();
  const Holdings before = must(enforcer.list());
  const std::vector<bool> passed = pass(traffic);
  std::vector<uint64_t> counts(before.rules.size());
  size_t wrong = 0;
  for (size_t index = 0; index < passed.size(); ++index) {
    size_t taker = 0;
    while (taker < counts.size() && !takes(before.rules[taker].rule.match, traffic[index])) ++taker;
    const bool is_dropped = taker < counts.size() &&
                            !is_spared(allowed, before.rules[taker].rule.match, traffic[index]);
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

std::string BridgeLab::everything() const {
  if (is("wire")) return std::to_string(must(open().list()).rules.size());
  if (is("tc")) return output_of("tc qdisc show dev in; tc filter show dev in ingress");
  if (!is("ovs")) return output_of("nft -s list ruleset; ip link show in");
  return output_of(
      "ovs-ofctl -OOpenFlow13 --no-stats dump-flows br0 | sort; "
      "ovs-ofctl -OOpenFlow13 dump-meters br0");
}

void BridgeLab::send_as(uint32_t number, Frame& frame) {
  frame[1] = 0xaa;
  std::memcpy(&frame[2], &number, sizeof number);
  ASSERT_EQ(send(sender_.get(), frame.data(), frame.size(), 0), std::ssize(frame));
}

// Sends a frame that is not IP, and receives until that arrives.
void BridgeLab::drain(std::vector<Frame>& arrived) {
  Frame frame{2, 0, 0, 0, 0, 0, 2, 0, 0, 0, 0, 1, 0x88, 0xb5};
  frame.resize(60);
  send_as(UINT32_MAX, frame);
  while (!(frame = next_frame(receiver_)).empty()) {
    if (frame[1] != 0xaa) continue;
    const auto number = nic::load_native<uint32_t>(&frame[2]);
    if (number == UINT32_MAX) return;
    arrived.at(number) = frame;
  }
  throw std::runtime_error("nothing gets through");
}

void BridgeLab::start_ovs() {
  const std::string quiet = " --pidfile -vconsole:off -vsyslog:off";
  shell("ovsdb-tool create $OVS_DBDIR/conf.db");
  start_daemon("ovsdb-server $OVS_DBDIR/conf.db --remote=punix:$OVS_RUNDIR/db.sock" + quiet);
  ASSERT_TRUE(test::eventually([] { return run_tool({"ovs-vsctl", "--no-wait", "init"}).ok(); }));
  start_daemon("ovs-vswitchd --disable-system" + quiet);
  shell(
      "ovs-vsctl --timeout=60 add-br br0 -- set bridge br0 datapath_type=netdev -- "
      "add-port br0 in -- add-port br0 on && ovs-ofctl set-frags br0 nx-match");
}

}  // namespace ganglion::rules
