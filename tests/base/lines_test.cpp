#include "base/lines.h"

#include <gtest/gtest.h>

#include <vector>

namespace ganglion {
namespace {

using Numbered = std::vector<std::pair<size_t, std::string>>;

Numbered typed_lines(std::string_view text) {
  Numbered all;
  TypedLines lines(text);
  while (const auto line = lines.next()) all.emplace_back(lines.number(), *line);
  return all;
}

TEST(TypedLines, EveryLineEndingCountsOnce) {
  const Numbered expected{{2, "a # b"}, {4, "c"}};
  for (const char* text : {"# x\na # b\n\nc", "# x\r\na # b\r\n\r\nc\r\n", "# x\ra # b\r\rc\r",
                           "\ufeff# x\n\ufeff a # b \n\t\nc\n\n"}) {
    EXPECT_EQ(typed_lines(text), expected) << text;
  }
}

TEST(TypedLines, TypesetSpacesArePlain) {
  EXPECT_EQ(typed_lines("\u00a0\n\u00a0under\u00a020\u202fms,\u2009caf\u00e9\u2007"),
            (Numbered{{2, "under 20 ms, caf\u00e9"}}));
}

}  // namespace
}  // namespace ganglion
