#include <linux/genetlink.h>
#include <linux/psample.h>
#include <sched.h>

#include <map>

#include "nic/device/netlink.h"
#include "nic/packet/builder.h"
#include "nic/port/cpus.h"
#include "nic/port/packet_loop.h"
#include "nic/port/port_metrics.h"
#include "nic/port/psample.h"
#include "packets/lab.h"
#include "packets/packets.h"
#include "support/helpers.h"

namespace ganglion::nic {
namespace {

using test::eventually;
using test::fails_with;
using test::must;
using test::port_on;
using Contents = std::vector<std::vector<uint8_t>>;

Packet flow(size_t number) {
  return {.source = Address::v4(0x0a000001 + number),
          .destination = Address::v4(0x0a090909),
          .payload_length = static_cast<uint16_t>(20 + number * 37 % 1400),
          .source_port = static_cast<uint16_t>(1000 + number),
          .destination_port = 53,
          .source_mac = {2, 0, 0, 0, 0, 9},
          .protocol = protocol::kUdp,
          .ttl = 64};
}

std::vector<uint8_t> whole_frame(const Packet& packet) {
  const std::vector<uint8_t> payload(packet.payload_length, packet.source_port & 0xff);
  return build_frame(packet, payload).bytes;
}

// Every third has a VLAN tag, which the kernel takes off on the way.
Contents varied_frames(size_t count) {
  Contents frames;
  for (size_t number = 0; number < count; ++number) {
    Packet packet = flow(number);
    if (number % 3 == 0) packet.framing = {.vlans = {42}, .vlan_count = 1};
    frames.push_back(whole_frame(packet));
  }
  return frames;
}

void send(Port& port, const Contents& contents) {
  std::vector<Frame> frames;
  for (const auto& bytes : contents)
    frames.push_back({bytes, 0, static_cast<uint32_t>(bytes.size())});
  port.queue(0).send(frames);
}

Contents drain(Queue& queue) {
  Contents contents;
  for (auto frames = must(queue.receive()); !frames.empty(); frames = must(queue.receive())) {
    for (const Frame& frame : frames) contents.emplace_back(frame.bytes.begin(), frame.bytes.end());
  }
  return contents;
}

Contents receive(Port& port, size_t count) {
  Contents all;
  eventually([&] {
    for (auto& frame : drain(port.queue(0))) all.push_back(std::move(frame));
    return all.size() >= count;
  });
  return all;
}

uint64_t bytes_in(const Contents& contents) {
  uint64_t bytes = 0;
  for (const auto& frame : contents) bytes += frame.size();
  return bytes;
}

using Ports = test::Lab;
class EachPort : public test::Lab, public ::testing::WithParamInterface<std::string> {};
INSTANTIATE_TEST_SUITE_P(Kind, EachPort, ::testing::ValuesIn(test::port_kinds()),
                         [](const auto& kind) { return kind.param; });

TEST_P(EachPort, CarriesFramesUnchangedBothWaysAndCountsThem) {
  add_cable("near", "far");
  const auto port = must(Port::open(port_on(GetParam(), "near"), {.ring_size = 512}));
  const auto peer = must(Port::open("far"));
  EXPECT_EQ(port->mac(), must(find_interface("near")).mac);
  const Contents frames = varied_frames(300);
  // More than a ring holds in all, so buffers must come back.
  constexpr size_t kRounds = 5;
  for (size_t round = 0; round < kRounds; ++round) {
    send(*peer, frames);
    ASSERT_TRUE(receive(*port, frames.size()) == frames);
    send(*port, frames);
    ASSERT_TRUE(receive(*peer, frames.size()) == frames);
  }
  const PortCounters counts = port->counters();
  EXPECT_EQ(counts.received, kRounds * frames.size());
  EXPECT_EQ(counts.sent, kRounds * frames.size());
  EXPECT_EQ(counts.received_bytes, kRounds * bytes_in(frames));
  EXPECT_EQ(counts.sent_bytes, kRounds * bytes_in(frames));
  EXPECT_EQ(counts.losses, PortCounters().losses);
  EXPECT_FALSE(must(port->statistics()).empty());
}

TEST_P(EachPort, CountsWhatItCannotSendByItsReason) {
  add_cable("near", "far");
  const auto port = must(Port::open(port_on(GetParam(), "near")));
  const auto peer = must(Port::open("far"));
  const std::vector<uint8_t> good = whole_frame(flow(1));
  const std::vector<uint8_t> huge(3000, 2);
  const auto size = static_cast<uint32_t>(good.size());
  const std::vector<Frame> frames{
      {huge, 0, 3000}, {good, 0, size + 1}, {good, 0, size, LinkType::kRaw}, {good, 0, size}};
  port->queue(0).send(frames);
  EXPECT_EQ(receive(*peer, 1), Contents{good});
  const PortCounters counts = port->counters();
  EXPECT_EQ(counts.lost(Loss::kTooLong), 1U);
  EXPECT_EQ(counts.lost(Loss::kCutShort), 1U);
  EXPECT_EQ(counts.lost(Loss::kSendFailed), 1U);
  EXPECT_EQ(counts.sent + counts.lost_sending(), frames.size());
}

TEST_P(EachPort, FormsAWireThatObeysVerdictsInBothDirections) {
  add_cable("left", "in");
  add_cable("out", "right");
  const auto in = must(Port::open(port_on(GetParam(), "in")));
  const auto out = must(Port::open(port_on(GetParam(), "out")));
  const std::array ends{must(Port::open("left")), must(Port::open("right"))};
  const auto wire =
      must(start_wire(*in, *out, {}, [](size_t, size_t side, auto frames, auto verdicts) {
        for (size_t index = 0; index < frames.size(); ++index) {
          if (frames[index].bytes.back() % 2 == side) verdicts[index] = Verdict::kDrop;
        }
      }));
  const Contents frames = varied_frames(200);
  for (const size_t side : {0, 1}) {
    Contents expected = frames;
    std::erase_if(expected, [&](const auto& frame) { return frame.back() % 2 == side; });
    send(*ends[side], frames);
    EXPECT_TRUE(receive(*ends[1 - side], expected.size()) == expected);
  }
  must(wire->stop());
  for (const Port* port : {in.get(), out.get()}) {
    EXPECT_EQ(port->counters().received, 200U);
    EXPECT_EQ(port->counters().lost(Loss::kVerdict), 100U);
    EXPECT_EQ(port->counters().sent, 100U);
  }
}

TEST_F(Ports, AFullRingLosesNothingUncounted) {
  for (const std::string kind : {"packet", "xdp"}) {
    add_cable(kind + "0", kind + "-far");
    const auto port = must(Port::open(port_on(kind, kind + "0"), {.ring_size = 64}));
    const auto peer = must(Port::open(kind + "-far"));
    send(*peer, varied_frames(200));
    const uint64_t sent = peer->counters().sent;
    ASSERT_GT(sent, 64U);
    EXPECT_TRUE(eventually([&] { return port->counters().lost_receiving() == sent - 64; })) << kind;
    EXPECT_EQ(drain(port->queue(0)).size(), 64U);
    EXPECT_EQ(must(port->read_queues()).front().drops, sent - 64);
  }
}

TEST_F(Ports, ADeadCableLosesNothingUncounted) {
  for (const std::string kind : {"packet", "xdp"}) {
    add_cable(kind + "0", kind + "-far");
    const auto port = must(Port::open(port_on(kind, kind + "0"), {.ring_size = 64}));
    shell("ip link set " + kind + "0 down");
    send(*port, varied_frames(200));
    EXPECT_EQ(port->counters().sent + port->counters().lost_sending(), 200U) << kind;
    EXPECT_GE(port->counters().lost_sending(), 200U - 64) << kind;
  }
}

TEST(Dpdk, ARingPortCountsWhatDoesNotFitAndCanBeOpenedAgain) {
  if (test::port_kinds().size() < 3) GTEST_SKIP() << "this build has no DPDK";
  const std::vector<int> cpus = allowed_cpus();
  for (int time = 0; time < 2; ++time) {
    const auto port = must(Port::open("dpdk:net_ring0"));
    send(*port, varied_frames(1500));
    const PortCounters counts = port->counters();
    EXPECT_GT(counts.lost(Loss::kSendRingFull), 0U);
    EXPECT_EQ(counts.sent + counts.lost(Loss::kSendRingFull), 1500U);
    EXPECT_TRUE(drain(port->queue(0)) == varied_frames(counts.sent));
  }
  EXPECT_EQ(allowed_cpus(), cpus);
  EXPECT_TRUE(fails_with(Port::open("dpdk:net_nonesuch0").status(), "cannot use this device"));
}

TEST_F(Ports, QueuesShareTheFlowsAndAFlowStaysOnOne) {
  for (const std::string kind : {"packet", "xdp"}) {
    add_cable(kind + "0", kind + "-far", 4);
    const auto port = must(Port::open(port_on(kind, kind + "0"), {.queues = 2}));
    const auto peer = must(Port::open(kind + "-far"));
    std::array<std::map<uint32_t, int>, 2> seen;
    const auto tap = must(start_tap(*port, {}, [&](size_t queue, auto frames) {
      for (const Frame& frame : frames) ++seen[queue][frame.wire_length];
    }));
    for (size_t number = 0; number < 100; ++number) {
      Packet back = flow(number);
      std::swap(back.source, back.destination);
      std::swap(back.source_port, back.destination_port);
      send(*peer, {whole_frame(flow(number)), whole_frame(back)});
    }
    EXPECT_TRUE(eventually([&] { return port->counters().received == 200; })) << kind;
    must(tap->stop());
    for (const auto& flows : seen) {
      EXPECT_GT(flows.size(), 20U) << kind;
      for (const auto& [length, packets] : flows) EXPECT_EQ(packets, 2) << kind;
    }
  }
}

TEST_F(Ports, OnlyATapSeesWhatTheMachineSends) {
  add_cable("near", "far");
  const auto tap = must(Port::open("near", {.buffer_size = 128, .sees_outgoing = true}));
  const auto deaf = must(Port::open("near"));
  const auto sender = must(Port::open("near"));
  const std::vector<uint8_t> frame = whole_frame(flow(30));
  send(*sender, {frame});
  const auto frames = must(tap->queue(0).receive());
  ASSERT_EQ(frames.size(), 1U);
  EXPECT_EQ(frames[0].wire_length, frame.size());
  EXPECT_GE(frames[0].bytes.size(), 128U);
  EXPECT_LT(frames[0].bytes.size(), frame.size());
  EXPECT_LT(std::abs(frames[0].time_ns - unix_time_ns()), 600 * kSecond);
  EXPECT_EQ(drain(deaf->queue(0)).size(), 0U);
}

TEST_F(Ports, AnIdleLoopSleepsOnItsCpuUntilWoken) {
  add_cable("near", "far");
  const auto port = must(Port::open("near"));
  std::atomic<int> rounds = 0;
  std::atomic<int> cpu = -1;
  const auto tend = [&] {
    ++rounds;
    cpu = allowed_cpus().size() == 1 ? sched_getcpu() : -1;
    return false;
  };
  const int wanted = allowed_cpus().back();
  const auto loop = must(PacketLoop::create({{{{&port->queue(0), [](auto) {}}}, tend}},
                                            {.cpus = {wanted}, .spin_us = 0}));
  loop->start();
  ASSERT_TRUE(eventually([&] { return rounds > 0; }));
  usleep(50'000);
  EXPECT_LT(rounds, 1000);  // Polling would make hundreds of thousands.
  EXPECT_EQ(cpu, wanted);
}

TEST_F(Ports, ALoopOutlivesALinkFlapButReportsARemovedInterface) {
  for (const std::string kind : {"packet", "xdp"}) {
    add_cable("near", "far");
    const auto port = must(Port::open(port_on(kind, "near")));
    const auto peer = must(Port::open("far"));
    const auto tap = must(start_tap(*port, {}, [](size_t, auto) {}));
    shell("ip link set near down && ip link set near up");
    EXPECT_TRUE(eventually([&] {
      send(*peer, varied_frames(1));
      return port->counters().received > 0;
    })) << kind;
    shell("ip link delete near");
    EXPECT_TRUE(eventually([&] { return tap->has_ended(); })) << kind;
    EXPECT_TRUE(fails_with(tap->stop(), "near is gone"));
  }
}

TEST_F(Ports, XdpLeavesAnInterfaceInUseAloneAndCleansUp) {
  add_cable("near", "far");
  shell(
      "ip address add 10.0.0.1/24 dev near && ip link add br0 type bridge && "
      "ip link set far master br0");
  EXPECT_TRUE(fails_with(Port::open("xdp:near").status(), "it has the address 10.0.0.1"));
  EXPECT_TRUE(fails_with(Port::open("xdp:far").status(), "part of a bridge"));
  {
    const auto forced = must(Port::open("xdp:near", {.force = true}));
    shell("ip -d link show near | grep -q 'prog/xdp'");
    EXPECT_TRUE(
        fails_with(Port::open("xdp:near", {.force = true}).status(), "XDP program already"));
  }
  for (int time = 0; time < 2; ++time) must(Port::open("xdp:near", {.force = true}));
  shell("! ip -d link show near | grep -q -e 'prog/xdp' -e 'promiscuity [1-9]'");
}

TEST_F(Ports, RefusesWhatCannotBeOpened) {
  add_cable("near", "far");
  shell("ip link set far down");
  const auto refusal = [](const std::string& name, const PortOptions& options = {}) {
    return Port::open(name, options).status();
  };
  EXPECT_TRUE(fails_with(refusal("nonesuch"), "no interface 'nonesuch'"));
  EXPECT_TRUE(fails_with(refusal("far"), "it is down"));
  EXPECT_TRUE(fails_with(refusal("rdma:near"), "begins with packet:"));
  EXPECT_TRUE(fails_with(refusal("psample:one"), "must be a number"));
  EXPECT_TRUE(fails_with(refusal("near", {.ring_size = 1000}), "power of two"));
  EXPECT_TRUE(fails_with(refusal("near", {.buffer_size = 1}), "buffer size"));
  EXPECT_TRUE(fails_with(refusal("xdp:near", {.queues = 2}), "1 of the 2 queues"));
  EXPECT_TRUE(fails_with(refusal("file:x", {.queues = 2}), "only one queue"));
  const auto one = must(Port::open("near"));
  const auto again = must(Port::open("packet:near"));
  EXPECT_TRUE(fails_with(start_wire(*one, *again, {}, {}).status(), "not near twice"));
  for (const char* text : {"0,", "a", "1-0", "-1", "0-"}) {
    EXPECT_TRUE(fails_with(parse_cpus(text).status(), "not a list")) << text;
  }
  EXPECT_TRUE(fails_with(parse_cpus("99999").status(), "may not run on CPU 99999"));
}

TEST_F(Ports, QdiscDropsAndBacklogReachTheMetrics) {
  add_cable("near", "far");
  shell("tc qdisc add dev near root handle 1: tbf rate 8bit burst 1600 limit 10000");
  const auto port = must(Port::open("near"));
  const PortMetrics metrics(*port);
  Packet packet = flow(0);
  packet.payload_length = 958;
  send(*port, Contents(50, whole_frame(packet)));

  const std::vector<QueueReading> queues = must(port->read_queues());
  ASSERT_EQ(queues.size(), 2U);
  EXPECT_EQ(queues[1].name, "near tbf 1:");
  EXPECT_EQ(queues[1].packets, 1U);
  EXPECT_EQ(queues[1].backlog_bytes, 10'000U);
  EXPECT_EQ(queues[1].drops, 39U);
  const std::string text = metrics_text();
  for (const char* line :
       {R"(ganglion_queue_drops{queue="near tbf 1:"} 39)",
        R"(ganglion_queue_backlog_packets{queue="near tbf 1:"} 10)",
        R"(ganglion_port_lost_packets_total{port="near",reason="send_ring_full"} 39)",
        R"(ganglion_device_statistic{name="peer_ifindex",port="near"})"}) {
    EXPECT_NE(text.find(line), std::string::npos) << line << "\n" << text;
  }
}

TEST(FilePorts, AWireCopiesACaptureAndEnds) {
  const test::TempDir dir;
  FrameStore store;
  int64_t time = 1'700'000'000 * kSecond;
  for (const auto& bytes : varied_frames(300)) {
    store.add({Bytes(bytes).first(50), time += 1000, static_cast<uint32_t>(bytes.size())});
  }
  const std::string copy = dir.path() + "/copy.pcap";
  const auto from = must(Port::open("file:" + dir.write("in.pcap", store.to_pcap())));
  const auto to = must(Port::open("write:" + copy));
  const auto wire = must(start_wire(*from, *to, {}, [](size_t, size_t, auto, auto) {}));
  ASSERT_TRUE(eventually([&] { return wire->has_ended(); }));
  must(wire->stop());
  EXPECT_EQ(to->counters().sent, 300U);
  EXPECT_EQ(test::load_capture(copy).to_pcap(), store.to_pcap());
  EXPECT_TRUE(fails_with(Port::open("write:" + copy).status(), "exists"));
}

std::vector<uint8_t> psample_message(uint32_t rate, bool is_probability) {
  std::vector<uint8_t> message(sizeof(nlmsghdr) + sizeof(genlmsghdr));
  const auto add = [&](uint16_t type, Bytes value) {
    const std::array<uint16_t, 2> header{static_cast<uint16_t>(4 + value.size()), type};
    for (const Bytes part : {bytes_of(header), value})
      message.insert(message.end(), part.begin(), part.end());
    message.resize((message.size() + 3) / 4 * 4);
  };
  add(PSAMPLE_ATTR_SAMPLE_GROUP, bytes_of(uint32_t{7}));
  add(PSAMPLE_ATTR_SAMPLE_RATE, bytes_of(rate));
  add(PSAMPLE_ATTR_ORIGSIZE, bytes_of(uint32_t{1400}));
  add(PSAMPLE_ATTR_DATA, whole_frame(flow(1)));
  if (is_probability) add(16, {});
  message[0] = message.size();
  return message;
}

TEST(Psample, GivesTheRateAsTheWeightAndSurvivesDamage) {
  const std::vector<uint8_t> message = psample_message(1000, false);
  const PacketSample sample = decode_psample(message).value();
  EXPECT_EQ(sample.group, 7U);
  EXPECT_EQ(sample.frame.weight, 1000U);
  EXPECT_EQ(sample.frame.wire_length, 1400U);
  EXPECT_EQ(sample.frame.bytes.size(), whole_frame(flow(1)).size());
  EXPECT_EQ(decode_psample(psample_message(UINT32_MAX / 100, true))->frame.weight, 100U);

  Random random(1);
  for (int round = 0; round < 5000; ++round) {
    std::vector<uint8_t> damaged = message;
    for (int hit = 0; hit < 3; ++hit) damaged[random.below(52)] = random.below(256);
    if (const auto decoded = decode_psample(damaged)) {
      ASSERT_GT(decoded->frame.weight, 0U);
      ASSERT_LE(&decoded->frame.bytes.back(), &damaged.back());
    }
  }
}

}  // namespace
}  // namespace ganglion::nic
