#include <zlib.h>

#include <fstream>
#include <sstream>

#include "base/file.h"
#include "nic/capture/reader.h"
#include "packets/packets.h"
#include "support/captures.h"
#include "support/helpers.h"

namespace ganglion::nic {
namespace {

using test::fails_with;
using test::must;

constexpr size_t kFrameSize = 30;

std::string pcap_of(size_t count) {
  FrameStore store;
  for (size_t index = 0; index < count; ++index) {
    const std::vector<uint8_t> bytes(kFrameSize, static_cast<uint8_t>(index));
    store.add({bytes, static_cast<int64_t>(index) * kSecond + 7, 100});
  }
  return store.to_pcap();
}

std::string block(uint32_t type, std::vector<uint32_t> words) {
  const auto size = static_cast<uint32_t>(12 + 4 * words.size());
  words.insert(words.begin(), {type, size});
  words.push_back(size);
  return {reinterpret_cast<const char*>(words.data()), size};
}

// An Ethernet interface in microseconds and a raw one in nanoseconds, with a packet on each.
std::string two_interface_pcapng() {
  return block(0x0a0d0d0a, {0x1a2b3c4d, 1, ~0U, ~0U}) + block(1, {1, 0}) +
         block(1, {101, 0, 0x00010009, 9, 0}) + block(0xbad, {1, 2}) +
         block(6, {0, 0, 5, 4, 60, 0x11}) + block(6, {1, 0, 9000, 4, 4, 0x22});
}

struct Outcome {
  Status status;
  size_t packets = 0;
  std::string warning;
};

Outcome read_all(const std::string& path) {
  auto reader = CaptureReader::open(path);
  if (!reader.ok()) return {reader.status()};
  for (size_t packets = 0;;) {
    const auto frames = reader->read();
    if (!frames.ok() || frames->empty()) return {frames.status(), packets, reader->warning()};
    packets += frames->size();
  }
}

std::string gzipped(const test::TempDir& dir, const std::string& content) {
  const std::string path = dir.path() + "/gz";
  gzFile file = gzopen(path.c_str(), "wb");
  gzwrite(file, content.data(), static_cast<unsigned>(content.size()));
  gzclose(file);
  return must(read_file(path, 1 << 24));
}

TEST(Capture, ReadsBackWhatWasWrittenAcrossManyBuffers) {
  const test::TempDir dir;
  const std::string pcap = pcap_of(20000);
  EXPECT_TRUE(test::load_capture(dir.write("plain", pcap)).to_pcap() == pcap);
  EXPECT_TRUE(test::load_capture(dir.write("zipped", gzipped(dir, pcap))).to_pcap() == pcap);
}

TEST(Capture, EachPcapngInterfaceHasItsOwnLinkTypeAndClock) {
  const test::TempDir dir;
  const FrameStore store = test::load_capture(dir.write("ng", two_interface_pcapng()));
  const std::vector<Frame> frames = store.frames();
  ASSERT_EQ(frames.size(), 2U);
  EXPECT_EQ(frames[0].link, LinkType::kEthernet);
  EXPECT_EQ(frames[0].time_ns, 5000);
  EXPECT_EQ(frames[0].wire_length, 60U);
  EXPECT_EQ(frames[1].link, LinkType::kRaw);
  EXPECT_EQ(frames[1].time_ns, 9000);
}

TEST(Capture, ACutAnywhereKeepsThePacketsBeforeIt) {
  const test::TempDir dir;
  const std::string pcap = pcap_of(3);
  for (size_t size = 0; size <= pcap.size(); ++size) {
    const Outcome outcome = read_all(dir.write("cut", pcap.substr(0, size)));
    ASSERT_EQ(outcome.status.ok(), size >= 24) << size;
    if (size < 24) continue;
    EXPECT_EQ(outcome.packets, (size - 24) / (16 + kFrameSize));
    EXPECT_EQ(outcome.warning.empty(), (size - 24) % (16 + kFrameSize) == 0) << size;
  }
}

TEST(Capture, ACutGzipStreamIsReadUpToTheCut) {
  const test::TempDir dir;
  const std::string whole = gzipped(dir, pcap_of(20000));
  const Outcome outcome = read_all(dir.write("cut", whole.substr(0, whole.size() / 2)));
  EXPECT_GT(outcome.packets, 5000U);
  EXPECT_NE(outcome.warning.find("truncated"), std::string::npos);
}

TEST(Capture, NamesWhatIsWrong) {
  const test::TempDir dir;
  EXPECT_TRUE(fails_with(read_all(dir.write("a", "")).status, "is empty"));
  EXPECT_TRUE(fails_with(read_all(dir.write("b", "hello world")).status, "not a pcap"));
  EXPECT_TRUE(fails_with(read_all(dir.path() + "/absent").status, "No such file"));
  EXPECT_TRUE(fails_with(read_all(dir.path()).status, "directory"));
  EXPECT_TRUE(fails_with(read_all(dir.write("c", pcap_of(0) + std::string(16, '\xff'))).status,
                         "claims to be"));
}

TEST(Capture, DamagedFilesNeverYieldMoreThanTheyHold) {
  const test::TempDir dir;
  Random random(1);
  for (int round = 0; round < 600; ++round) {
    std::string content = round % 2 == 0 ? pcap_of(3) : two_interface_pcapng();
    content[random.below(content.size())] = static_cast<char>(random.next());
    const Outcome outcome = read_all(dir.write("damaged", content));
    EXPECT_LE(outcome.packets, content.size() / 16);
    EXPECT_TRUE(outcome.status.ok() || outcome.packets == 0);
  }
}

using CaptureFiles = test::RealCaptures;

TEST_F(CaptureFiles, HoldAsManyPacketsAsTsharkCounted) {
  std::ifstream manifest(path_of("MANIFEST.tsv"));
  int checked = 0;
  for (std::string line; std::getline(manifest, line);) {
    std::vector<std::string> fields;
    std::istringstream stream(line);
    for (std::string field; std::getline(stream, field, '\t');) fields.push_back(field);
    if (fields.size() < 5 || fields[4].empty() || std::isdigit(fields[4][0]) == 0) continue;
    const Outcome outcome = read_all(path_of(fields[0]));
    EXPECT_EQ(outcome.status.message() + outcome.warning, "");
    EXPECT_EQ(std::to_string(outcome.packets), fields[4]) << fields[0];
    ++checked;
  }
  EXPECT_GT(checked, 100);
}

}  // namespace
}  // namespace ganglion::nic
