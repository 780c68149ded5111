#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <sstream>

#include "base/random.h"
#include "serve/dashboard/capture_profile.h"
#include "serve/dashboard/history.h"
#include "serve/http/access.h"
#include "serve/http/fields.h"

namespace ganglion::serve::dashboard {
namespace {

std::vector<double> numbers_in(const std::string& json, const std::string& key) {
  const size_t start = json.find('"' + key + "\":[") + key.size() + 4;
  std::istringstream list(json.substr(start, json.find(']', start) - start));
  std::vector<double> numbers;
  for (std::string item; std::getline(list, item, ',');) numbers.push_back(std::stod(item));
  return numbers;
}

TEST(DashboardHistory, KeepsADayOfMeansInBoundedRoom) {
  History history;
  EXPECT_TRUE(numbers_in(*history.json("5m"), "packets").empty());
  EXPECT_EQ(history.json("2h").status().code(), Code::kNotFound);
  constexpr int kSeconds = 90'005;
  Reading reading;
  for (int second = 0; second <= kSeconds; ++second) {
    history.record(reading);
    reading.steady_seconds += 1;
    reading.unix_seconds += second == kSeconds - 3 ? -3600 : 1;  // Someone sets the clock.
    reading.packets += second == 89'990 ? 2500 : 100;
  }
  for (const auto& [span, slots, peak] :
       {std::tuple("5m", 300U, 2500), std::tuple("1h", 360U, 340), std::tuple("24h", 360U, 110)}) {
    const std::vector<double> rates = numbers_in(*history.json(span), "packets");
    ASSERT_EQ(rates.size(), slots) << span;
    EXPECT_EQ(std::ranges::count(rates, peak), 1) << span;
    EXPECT_EQ(std::ranges::count(rates, 100), slots - 1) << span;
  }
  EXPECT_EQ(numbers_in(*history.json("1h"), "unix").back(), 90'000) << "a step has begun";
}

TEST(DashboardProfile, AccountsForEveryPacketWhateverTheClockDoes) {
  Random random(1);
  for (int round = 0; round < 50; ++round) {
    CaptureProfile profile;
    const int64_t longest_gap = int64_t{1} << random.between(1, 38);
    nic::Frame frame{.time_ns = 1'700'000'000 * nic::kSecond, .wire_length = 100, .weight = 3};
    const int64_t count = random.between(1, 2000);
    for (int64_t index = 0; index < count; ++index) {
      profile.observe({&frame, 1});
      frame.time_ns += random.between(0, 1000) * longest_gap / 1000 - longest_gap / 4;
    }
    const std::string json = profile.json().str();
    const double step = *Fields::parse(json)->number("step_seconds");
    const std::vector<double> bits = numbers_in(json, "bits");
    EXPECT_LE(bits.size(), CaptureProfile::kMaxSteps);
    EXPECT_NEAR(std::reduce(bits.begin(), bits.end()) * step, 2400.0 * count, 1);
    EXPECT_NEAR(numbers_in(json, "unix").front(), 1.7e9, 1e-3);
  }
}

TEST(DashboardAccess, ItsOwnOriginPassesUnlessItMayBeAPageThatRebinds) {
  constexpr const char* kToken = "0123456789abcdef";
  const auto passes = [&](bool is_open, const char* origin, const char* host, const char* token) {
    ServerSettings settings;
    settings.listen = "0.0.0.0:1";
    settings.tokens = {{kToken, "", {"read"}}};
    settings.allows_anonymous_network = is_open;
    const HttpHead head{.headers = {{"origin", origin},
                                    {"host", host},
                                    {"authorization", std::string("Bearer ") + token}}};
    const Access access = *Access::from(settings);
    return access.check_origin_and_host(head, access.identify(head)).ok();
  };
  EXPECT_TRUE(passes(true, "http://192.0.2.1:1", "192.0.2.1:1", ""));
  EXPECT_TRUE(passes(true, "https://[2001:db8::1]", "[2001:db8::1]", ""));
  EXPECT_TRUE(passes(true, "https://nic.example", "nic.example", kToken));
  EXPECT_TRUE(passes(false, "https://nic.example", "nic.example", ""));
  EXPECT_FALSE(passes(true, "http://printer.local:1", "printer.local:1", ""));
  EXPECT_FALSE(passes(true, "http://192.0.2.1:2", "192.0.2.1:1", kToken));
  EXPECT_FALSE(passes(false, "https://other.example", "nic.example", kToken));
}

}  // namespace
}  // namespace ganglion::serve::dashboard
