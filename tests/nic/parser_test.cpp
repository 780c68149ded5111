#include "nic/packet/parser.h"

#include "nic/packet/builder.h"
#include "packets/packets.h"
#include "support/captures.h"

namespace ganglion::nic {
namespace {

auto fields_of(const Packet& p) {
  const Framing& f = p.framing;
  return std::tuple(p.source, p.destination, p.protocol, p.fragment, p.ttl, p.source_port,
                    p.destination_port, p.sequence, p.tcp_flags, p.tcp_header_length,
                    p.first_option, p.window, p.type, p.code, p.payload_length, f.vlans,
                    f.mpls_count, f.pppoe, f.tunnel, f.tunnel_id, f.outer_is_v6);
}

ParseOutcome outcome_of(const std::vector<uint8_t>& bytes, LinkType link = LinkType::kEthernet) {
  Packet packet;
  Bytes payload;
  return parse({bytes, 0, static_cast<uint32_t>(bytes.size()), link}, packet, payload);
}

TEST(Parser, RecoversEveryFieldInEveryFraming) {
  Random random(1);
  for (const Framing& framing : test::every_framing()) {
    for (int round = 0; round < 100; ++round) {
      const Packet sent = test::random_packet(random, framing, round % 2 == 0);
      const BuiltFrame frame = build_frame(sent);
      Packet parsed;
      Bytes payload;
      ASSERT_EQ(parse({frame.bytes, 0, frame.wire_length}, parsed, payload), ParseOutcome::kParsed);
      ASSERT_TRUE(fields_of(parsed) == fields_of(sent))
          << static_cast<int>(framing.tunnel) << " " << round;
    }
  }
}

TEST(Parser, CutAndDamagedFramesStayInBounds) {
  Random random(2);
  const std::vector<uint8_t> content(40, 'x');
  for (const Framing& framing : test::every_framing()) {
    for (int round = 0; round < 500; ++round) {
      std::vector<uint8_t> whole =
          build_frame(test::random_packet(random, framing, round % 2 == 0), content).bytes;
      for (uint32_t hits = random.below(4); hits > 0; --hits)
        whole[random.below(whole.size())] = random.below(256);
      const std::vector<uint8_t> bytes(whole.begin(),
                                       whole.begin() + random.below(whole.size() + 1));
      Packet packet;
      Bytes payload;
      if (parse({bytes, 0, 1500}, packet, payload) != ParseOutcome::kParsed || payload.empty())
        continue;
      ASSERT_GE(payload.data(), bytes.data());
      ASSERT_LE(payload.data() + payload.size(), bytes.data() + bytes.size());
    }
  }
}

TEST(Parser, SaysWhyAFrameWasNotParsed) {
  Random random(3);
  std::vector<uint8_t> bytes = build_frame(test::random_packet(random, {}, true)).bytes;
  EXPECT_EQ(outcome_of(bytes, static_cast<LinkType>(253)), ParseOutcome::kUnknownLinkType);
  EXPECT_EQ(outcome_of({bytes.begin(), bytes.begin() + 30}), ParseOutcome::kCutShort);
  bytes[14] = 0x44;
  EXPECT_EQ(outcome_of(bytes), ParseOutcome::kMalformed);
  bytes[12] = 0x88;
  EXPECT_EQ(outcome_of(bytes), ParseOutcome::kNotIp);
}

TEST(Parser, RefusesEndlessTags) {
  std::vector<uint8_t> bytes(12);
  for (int tag = 0; tag < 100; ++tag) bytes.insert(bytes.end(), {0x81, 0, 0, 1});
  EXPECT_EQ(outcome_of(bytes), ParseOutcome::kMalformed);
}

class RealFrames : public test::RealCaptures {
 protected:
  template <typename Predicate>
  bool any_packet(const std::string& path, Predicate predicate) {
    const FrameStore store = test::load_capture(path);
    for (const Frame& frame : store.frames()) {
      Packet packet;
      Bytes payload;
      if (parse(frame, packet, payload) == ParseOutcome::kParsed && predicate(packet)) return true;
    }
    return false;
  }
};

TEST_F(RealFrames, AreOpenedDownToTheirTransport) {
  const std::vector<std::pair<std::string, Tunnel>> by_name{
      {"/4in", Tunnel::kIpInIp},     {"/6in", Tunnel::kIpInIp}, {"erspan", Tunnel::kErspan},
      {"/gre-within", Tunnel::kGre}, {"/gtp", Tunnel::kGtp},    {"/geneve", Tunnel::kGeneve},
      {"/vxlan", Tunnel::kVxlan}};
  for (const std::string& path : all_in("encapsulation")) {
    const auto named = std::find_if(by_name.begin(), by_name.end(), [&](const auto& entry) {
      return path.find(entry.first) != std::string::npos;
    });
    EXPECT_TRUE(any_packet(path, [&](const Packet& p) {
      return (p.has_transport || p.is_arp) &&
             (named == by_name.end() || p.framing.tunnel == named->second);
    })) << path;
  }
}

TEST_F(RealFrames, AreReadOnEveryLinkType) {
  for (const char* name :
       {"benign/sll.pcap", "format/sll2.pcap", "format/null_loopback.pcap", "format/raw_ip.pcap",
        "format/linktype_ipv4.pcap", "format/linktype_ipv6.pcap"}) {
    EXPECT_TRUE(any_packet(path_of(name), [](const Packet& p) { return p.destination_port != 0; }))
        << name;
  }
}

}  // namespace
}  // namespace ganglion::nic
