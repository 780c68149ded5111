#include "nic/packet/builder.h"
#include "nic/packet/parser.h"
#include "packets/packets.h"
#include "rules/filter_parser.h"
#include "rules/label.h"
#include "rules/normal_form.h"
#include "rules/offload.h"
#include "rules/random_match.h"
#include "rules/tcpdump_filter.h"
#include "support/helpers.h"

namespace ganglion::rules {
namespace {

TEST(Filter, LibpcapAgreesWithTheMatcherInEveryFraming) {
  Random random(1);
  const std::vector<nic::Framing> framings = test::every_framing();
  for (const nic::Framing& framing : framings) {
    nic::FrameStore store;
    const std::vector<uint8_t> content(64, 2);
    for (int index = 0; index < 400; ++index) {
      const nic::Framing& used = index % 4 == 0 ? framings[random.below(framings.size())] : framing;
      const nic::BuiltFrame frame =
          build_frame(test::random_packet(random, used, random.chance(0.5)), content);
      store.add({frame.bytes, index, frame.wire_length});
    }
    const std::vector<nic::Frame> frames = store.frames();
    std::vector<nic::Packet> packets(frames.size());
    nic::Bytes payload;
    for (size_t index = 0; index < frames.size(); ++index)
      parse(frames[index], packets[index], payload);

    for (size_t example = 1; example < 240; example += 4) {
      const Match match = random_match(random, packets[example]);
      const std::string filter = tcpdump_filter(match);
      const std::vector<bool> expected = test::libpcap_matches(filter, frames);
      ASSERT_TRUE(expected[example]) << filter;
      for (size_t index = 0; index < frames.size(); ++index) {
        ASSERT_EQ(match.matches(packets[index]), expected[index]) << filter << "; packet " << index;
      }

      const Result<Match> parsed = parse_filter(filter);
      const nic::Framing tags{.vlans = match.framing.vlans, .vlan_count = match.framing.vlan_count};
      ASSERT_EQ(parsed.ok(), match.framing == tags) << filter << "; " << parsed.status().message();
      if (!parsed.ok()) continue;
      ASSERT_EQ(*parsed, test::must(normal_form(match))) << filter;
      ASSERT_EQ(*parsed, test::must(parse_filter(tcpdump_filter(*parsed)))) << filter;
      for (size_t index = 0; index < frames.size(); ++index) {
        ASSERT_EQ(parsed->matches(packets[index]), expected[index]) << filter;
      }
    }
  }
}

TEST(Filter, ReadsAsAnOperatorWouldWriteIt) {
  Match match{.destination = test::must(nic::Prefix::parse("10.10.10.10"))};
  match.set({Field::kSourcePort, {{161, 161}}});
  match.set({Field::kProtocol, {{17, 17}}});
  EXPECT_EQ(tcpdump_filter(match), "dst host 10.10.10.10 and udp src port 161");
}

TEST(Filter, TakesOtherSpellings) {
  for (const auto& [typed, meant] : std::vector<std::pair<std::string, std::string>>{
           {"udp and src port 53 and dst host 10.0.0.1", "dst host 10.0.0.1 and udp src port 53"},
           {"tcp or udp and\tdst net 10.0.0.0/24\r\n", "dst net 10.0.0.0/24 and (tcp or udp)"},
           {"dst host 10.0.0.1 and tcp[13]==2", "dst host 10.0.0.1 and tcp and tcp[13] = 0x02"},
           {"dst host ::1 and ip6[7] != 9", "dst host ::1 and (ip6[7] <= 8 or ip6[7] >= 10)"},
           {"dst host ::1 and ip6[7] > 9 and ip6[7] < 300", "dst host ::1 and ip6[7] >= 10"}}) {
    EXPECT_EQ(tcpdump_filter(test::must(parse_filter(typed))), meant);
  }
}

TEST(Filter, WhatARuleCannotHoldIsRefusedAndNeverWidened) {
  const std::string host = "dst host 10.0.0.1 and ";
  for (const auto& [filter, cause] : std::vector<std::pair<std::string, std::string>>{
           {"", "a test is missing"},
           {"udp", "needs one 'dst host'"},
           {"dst net 10.0.0.1/24", "is not a test"},
           {"dst host example.org", "is not a test"},
           {host + "tcp or udp", "'or' can only"},
           {host + "(tcp src port 1 or udp src port 2)", "'or' can only"},
           {host + "not udp", "'not' can only"},
           {host + "src port 53", "needs the one protocol"},
           {host + "udp src port 053", "is not a test"},
           {host + "udp src port 65536", "is not a test"},
           {host + "udp and tcp[13] = 2", "no packet has such a protocol"},
           {host + "udp src port 53 and ip[6:2] & 0x1fff != 0", "later fragment"},
           {host + "ip6[7] = 3", "is for IPv6"},
           {host + "src host ::1", "IP version"},
           {host + "src net 10.1.0.1/16", "is not a test"},
           {host + "not src net 10.1.0.0/16", "'not' can only"},
           {host + "src net 10.1.0.0/16 and src host 10.0.0.2", "only one source"},
           {host + "src host 10.0.0.2 and src host 10.0.0.3", "only one source"},
           {host + "vlan 7", "must come first"},
           {"mpls and " + host + "udp", "looks inside MPLS"},
           {host + "(udp", "not closed"},
           {host + "udp)", "out of place"},
           {std::string(99, '('), "nested"},
           {std::string(kMaxFilterBytes + 1, ' '), "longer than"}}) {
    EXPECT_TRUE(test::fails_with(parse_filter(filter).status(), cause)) << filter;
  }
}

TEST(Label, CarriesAllOfARuleAndKeepsTheOldWording) {
  Random random(2);
  const std::vector<nic::Framing> framings = test::every_framing();
  for (int round = 0; round < 2000; ++round) {
    const nic::BuiltFrame frame = build_frame(
        test::random_packet(random, framings[random.below(framings.size())], random.chance(0.5)));
    nic::Packet packet;
    nic::Bytes payload;
    parse({frame.bytes, 0, frame.wire_length}, packet, payload);
    Rule rule{static_cast<Action>(random.below(5)), random_match(random, packet),
              random.pick({0U, 7U}), random.pick<uint64_t>({0, 1ULL << 35}),
              random.pick({Direction::kIn, Direction::kOut})};
    if (rule.match.sources.empty() && random.chance(0.3))
      rule.match.source_net = nic::Prefix(packet.source, 120);
    if (packet.framing.tunnel == nic::Tunnel::kNone && random.chance(0.3))
      rule.match.headers = Headers::kOuter;
    if (random.chance(0.3)) rule.dscp = random.pick<uint8_t>({0, 46});
    if (random.chance(0.3)) rule.next_hop = packet.source;
    if (random.chance(0.3)) rule.next_interface = "eth0.7";
    rule.match = test::must(normal_form(rule.match));
    ASSERT_EQ(test::must(rule_from_label(label_of(rule))), rule) << label_of(rule);
  }
  const std::string old = "rate_limit 100 vlan 7 and dst host 10.0.0.1 and udp src port 53";
  EXPECT_EQ(label_of(test::must(rule_from_label(old))), old);
  for (const char* damaged : {"", "drop", "drop x dst host ::1", "drop 0 via=x dst host ::1",
                              "drop 0 wrap=1 dst host ::1"}) {
    EXPECT_FALSE(rule_from_label(damaged).ok()) << damaged;
  }
}

TEST(Offload, KnowsWhatAFlowTableHolds) {
  const auto rule = [](const std::string& tests) {
    return Rule{.match = test::must(parse_filter("dst host 10.0.0.1 and " + tests))};
  };
  EXPECT_TRUE(is_offloadable(rule("udp src portrange 1024-65535")));
  EXPECT_EQ(flow_entries(rule("udp src portrange 1024-65535 and ip[8] <= 2").match), 18U);
  EXPECT_FALSE(is_offloadable(rule("ip[8] >= 9")));
  const Rule sized = rule("udp src port 53 and ip[2:2] > 900 and not src host 10.0.0.2");
  EXPECT_FALSE(is_offloadable(sized));
  EXPECT_EQ(offloadable_part(sized.match), rule("udp src port 53").match);
}

}  // namespace
}  // namespace ganglion::rules
