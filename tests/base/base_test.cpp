#include "base/file.h"
#include "base/text.h"
#include "support/helpers.h"

namespace ganglion {
namespace {

TEST(Text, FormatsNumbers) {
  EXPECT_EQ(with_commas(999), "999");
  EXPECT_EQ(with_commas(1234567), "1,234,567");
  EXPECT_EQ(with_si_prefix(1234567, "bit/s"), "1.2 Mbit/s");
  EXPECT_EQ(with_si_prefix(999.9, "B"), "1.0 kB");
}

TEST(Text, PercentNeverRoundsToNoneOrAll) {
  EXPECT_EQ(percent(0), "0%");
  EXPECT_EQ(percent(1e-9), "0.01%");
  EXPECT_EQ(percent(0.999999), "99.9%");
  EXPECT_EQ(percent(1), "100%");
}

TEST(Text, PrintableRemovesEscapesAndBrokenUtf8) {
  EXPECT_EQ(printable("caf\xc3\xa9\tok"), "caf\xc3\xa9 ok");
  EXPECT_EQ(printable("\x1b[2J\xff"), "\uFFFD[2J\uFFFD");
}

TEST(File, ReadsUpToItsLimit) {
  const test::TempDir dir;
  const std::string path = dir.write("five", "12345");
  EXPECT_EQ(test::must(read_file(path, 5)), "12345");
  EXPECT_TRUE(test::fails_with(read_file(path, 4).status(), "limit of 4 bytes"));
  EXPECT_TRUE(test::fails_with(read_file(dir.path(), 4).status(), "directory"));
  EXPECT_EQ(read_file(path + "x", 4).status().code(), Code::kNotFound);
}

}  // namespace
}  // namespace ganglion
