#include "agent/steer/forecast.h"
#include "agent/steer/gauge.h"
#include "agent/steer/settings.h"
#include "packets/lab.h"
#include "support/helpers.h"

namespace ganglion::agent::steer {
namespace {

// The forecast growth after each tenth of a second.
std::vector<double> growths_of(double seconds, const std::function<double(double)>& rate) {
  LoadHistory history;
  std::vector<double> growths;
  for (int64_t bin = 0; bin < static_cast<int64_t>(seconds * 10); ++bin) {
    const int64_t start = (1000 + bin) * LoadHistory::kBin;
    history.add(start, rate(static_cast<double>(bin) / 10) / 10);
    growths.push_back(history.growth(start + LoadHistory::kBin));
  }
  return growths;
}

TEST(LoadForecast, FindsRampsAndStairsButNotStepsOrNoise) {
  Random random(1);
  const auto noise = [&] { return 10 * (random.unit() - 0.5); };
  EXPECT_NEAR(growths_of(3, [](double t) { return 50 + 5 * t; }).back(), 5, 0.01);
  EXPECT_NEAR(growths_of(20, [&](double t) { return 50 + 2 * t + noise(); }).back(), 2, 1);
  EXPECT_NEAR(growths_of(20, [](double t) { return 10 * std::floor(t / 2); }).back(), 5, 2);
  const auto stalling = [&](double t) { return (50 + 5 * t) * (random.chance(0.1) ? 0.3 : 1); };
  EXPECT_NEAR(growths_of(5, stalling).back(), 5, 2.5);
  const auto growths = growths_of(600, [&](double t) { return (t < 7.25 ? 20 : 95) + noise(); });
  EXPECT_EQ(*std::max_element(growths.begin(), growths.end()), 0);
}

TEST(QueueModel, AgreesWithTheMeanWaitOfAnMD1Queue) {
  Random random(2);
  std::vector<Parcel> parcels;
  for (double time = 0; parcels.size() < 100'000; time -= std::log(1 - random.unit()) / 800) {
    parcels.push_back({time, time, 1250, 1});
  }
  serve(parcels, {10e6, 0, 1e6});
  double wait = 0;
  for (const Parcel& parcel : parcels) wait += (parcel.time - parcel.born) / 1e5;
  EXPECT_NEAR(wait, 0.8 / (2 * (1 - 0.8)) * 1e-3, 0.15e-3);
}

TEST(QueueModel, TheFirstLaneIsSparedAnOverload) {
  std::vector<Parcel> parcels;
  parcels.reserve(20'000);
  for (int index = 0; index < 20'000; ++index) {
    parcels.push_back({index / 2e3, index / 2e3, 1250, 1, 0, 0, index % 10 == 0});
  }
  serve(parcels, {10e6, 0, 50});
  double lost = 0;
  for (const Parcel& parcel : parcels) {
    lost += parcel.lost;
    ASSERT_LE(parcel.time - parcel.born, parcel.is_first ? 0.00101 : 0.065);
    ASSERT_FALSE(parcel.is_first && parcel.lost > 0);
  }
  EXPECT_NEAR(lost, 10'000 - 50, 5);
}

TEST(LinkGauge, LearnsTheRateOfAQueueThatStaysFull) {
  LinkGauge gauge;
  LinkReading reading{{1e9, 0, 1000, 0, 0, true, "link speed"}, true};
  reading.all.backlog_bytes = 100'000;
  for (int64_t tick = 0; tick < 30; ++tick) {
    reading.all.bytes += 62'500;
    gauge.record(tick * nic::kSecond / 20, reading);
  }
  EXPECT_EQ(gauge.bottleneck().source, "measured");
  EXPECT_NEAR(gauge.bottleneck().rate, 10e6, 1);
  EXPECT_NEAR(gauge.measured(false)->delay, 0.08, 1e-6);
}

TEST(SteeringSettings, RefusesWhatItCannotRead) {
  for (const char* bad : {"rate: 20", "via: modem", "reaches: [10.0.0.0/33]", "buffer: 0"}) {
    const auto config = Config::parse(fmt::format("goals:\n  links:\n    - {}\n", bad), "file");
    EXPECT_TRUE(test::fails_with(config.status(), "3")) << bad;
  }
  Config config =
      test::must(Config::parse("goals: {links: [{interface: a, rate: 5 Mbit}]}", "file"));
  EXPECT_EQ(steering_settings(config).links.at(0).rate, "5 Mbit");
}

using KernelNetworkLab = test::Lab;

TEST_F(KernelNetworkLab, ReadsBottlenecksAndAlternatives) {
  for (const std::string name : {"a", "b", "c"}) add_cable(name + "0", name + "1");
  shell(
      "tc qdisc add dev a0 root handle 1: htb default 10 &&"
      "tc class add dev a0 parent 1: classid 1:1 htb rate 12mbit &&"
      "tc class add dev a0 parent 1:1 classid 1:10 htb rate 1mbit ceil 50mbit &&"
      "tc qdisc add dev a0 parent 1:10 pfifo limit 77 &&"
      "tc qdisc add dev b0 root tbf rate 40gbit burst 1m limit 2000000 &&"
      "tc qdisc change dev b0 root tbf rate 5mbit burst 5000 limit 30000 &&"
      "ip address add 10.0.10.1/24 dev a0 && ip address add 10.0.11.1/24 dev b0 &&"
      "ip route add 10.0.2.0/24 via 10.0.11.2 metric 20 &&"
      "ip route add 10.0.2.0/24 via 10.0.10.2 metric 10 && ip route add default via 10.0.11.3");
  const auto network = kernel_network();
  const Bottleneck htb = test::must(network->link("a0")).bottleneck;
  EXPECT_EQ(std::tuple(htb.rate, htb.limit_packets, htb.source), std::tuple(12e6, 77.0, "htb"));
  const Bottleneck tbf = test::must(network->link("b0")).bottleneck;
  EXPECT_EQ(std::tuple(tbf.rate, tbf.limit_bytes), std::tuple(5e6, 30000.0));
  EXPECT_NEAR(tbf.burst_seconds, 0.008, 1e-4);
  EXPECT_EQ(test::must(network->link("c0")).bottleneck.rate, 10e9);
  EXPECT_FALSE(network->link("none0").ok());

  const Routes routes = test::must(network->routes({}));
  const auto paths = routes.to(*nic::Address::parse("10.0.2.5"));
  ASSERT_EQ(paths.size(), 2);
  EXPECT_EQ(paths[0].interface, "a0");
  EXPECT_EQ(paths[1], (Path{"b0", nic::Address::parse("10.0.11.2")}));
  EXPECT_TRUE(routes.to(*nic::Address::parse("10.0.10.1")).empty());
}

}  // namespace
}  // namespace ganglion::agent::steer
