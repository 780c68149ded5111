#include "nic/address.h"

#include "support/helpers.h"

namespace ganglion::nic {
namespace {

Prefix prefix(std::string_view text) { return test::must(Prefix::parse(text)); }

TEST(Prefix, PrintsWhatItParsed) {
  for (const char* text :
       {"10.0.0.1", "10.0.0.0/8", "0.0.0.0/0", "2001:db8::1", "2001:db8::/32", "::/0"}) {
    EXPECT_EQ(prefix(text).to_string(), text);
  }
  EXPECT_EQ(prefix("10.1.2.3/16").to_string(), "10.1.0.0/16");
}

TEST(Prefix, BadTextNeverBecomesAWidePrefix) {
  for (const char* text : {"", "10.0.0", "10.0.0.256", "10.0.0.0/", "10.0.0.0/33", "10.0.0.0/-1",
                           "10.0.0.0/8x", "::/129", "host"}) {
    EXPECT_FALSE(Prefix::parse(text).ok()) << text;
  }
}

TEST(Prefix, KeepsFamiliesApart) {
  EXPECT_TRUE(prefix("0.0.0.0/0").contains(prefix("192.0.2.1")));
  EXPECT_FALSE(prefix("0.0.0.0/0").contains(prefix("2001:db8::1")));
  EXPECT_FALSE(prefix("::/0").contains(prefix("192.0.2.1")));
}

TEST(Prefix, WidensNoMoreThanNeeded) {
  EXPECT_EQ(prefix("10.0.0.1").widened_to(prefix("10.0.3.9").first()), prefix("10.0.0.0/22"));
  EXPECT_EQ(prefix("2001:db8::1").widened_to(prefix("2001:db9::").first()),
            prefix("2001:db8::/31"));
}

}  // namespace
}  // namespace ganglion::nic
