#include "nic/packet/builder.h"
#include "nic/packet/parser.h"
#include "packets/packets.h"
#include "rules/tcpdump_filter.h"
#include "support/helpers.h"

namespace ganglion::rules {
namespace {

// A match that `example` satisfies, but for a spared source.
Match random_match(Random& random, const nic::Packet& example) {
  Match match{example.framing, nic::Prefix(example.destination, random.pick({128, 120, 110}))};
  if (random.chance(0.2)) match.sources = {example.source, example.source.plus(1)};
  if (random.chance(0.2)) match.spared_sources = {example.source.plus(1), example.source.plus(2)};
  if (random.chance(0.2) && example.framing.tunnel == nic::Tunnel::kNone)
    match.source_mac = example.source_mac;
  match.set({Field::kProtocol, {{example.next_header, example.next_header}}});
  for (int index = 1; index <= static_cast<int>(Field::kTtl); ++index) {
    const auto field = static_cast<Field>(index);
    const auto value = value_of(example, field);
    if (!value || random.chance(0.7)) continue;
    const bool exact = field == Field::kLaterFragment || random.chance(0.5);
    Condition condition{field, {{exact ? *value : *value / 2, *value}}};
    if (!exact && *value < 40) condition.ranges.push_back({*value + 4, 60});
    match.set(condition);
  }
  return match;
}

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
    }
  }
}

TEST(Filter, ReadsAsAnOperatorWouldWriteIt) {
  Match match{.destination = test::must(nic::Prefix::parse("10.10.10.10"))};
  match.set({Field::kSourcePort, {{161, 161}}});
  match.set({Field::kProtocol, {{17, 17}}});
  EXPECT_EQ(tcpdump_filter(match), "dst host 10.10.10.10 and udp src port 161");
}

}  // namespace
}  // namespace ganglion::rules
