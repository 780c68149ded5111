#include <gtest/gtest.h>

#include "agent/troubleshoot/fault_cases.h"
#include "agent/troubleshoot/link_watch.h"
#include "agent/troubleshoot/repair.h"

namespace ganglion::agent {
namespace {

TEST(FaultRanking, NamesNearlyEverySyntheticCase) {
  std::array<int, kFaultCount> right{};
  for (uint64_t seed = 0; seed < 200 * kFaultCount; ++seed) {
    const FaultCase one = make_fault_case(seed);
    right[seed % kFaultCount] += likeliest_fault(rank_by_rule(one.symptoms)) == one.truth ? 1 : 0;
  }
  for (const int count : right) EXPECT_GE(count, 180);
}

TEST(FaultRanking, BlamesTheClientThatManyLossyPathsShare) {
  std::vector<Suspect> suspects;
  for (uint32_t host = 1; host <= 3; ++host) {
    suspects.push_back({{nic::Address::v4(host), 80}, nic::Address::v4(9)});
    suspects.back().signs.add(Symptom::kResends, "resends");
    const std::vector<FaultFinding> findings = find_faults(suspects);
    ASSERT_EQ(findings.size(), host < 3 ? host : 1);
    EXPECT_EQ(findings[0].target(), host < 3 ? "0.0.0.1" : "0.0.0.9");
  }
}

TEST(FaultLinks, TellABounceFromAFlapAndFromADeadLink) {
  LinkWatch watch;
  const auto at = [&](int64_t second, bool has_carrier, uint32_t losses) {
    const CarrierReading reading{"eth0", 2, true, has_carrier, losses};
    watch.observe({&reading, 1}, {}, second * nic::kSecond);
    Suspect suspect;
    watch.add_signs("eth0", suspect, second * nic::kSecond);
    return suspect.signs.symptoms;
  };
  EXPECT_EQ(at(1, false, 40), Symptoms());
  EXPECT_EQ(at(10, false, 40), Symptoms());  // It has never been in use.
  EXPECT_EQ(at(11, true, 40), Symptoms());
  EXPECT_EQ(at(12, false, 41), Symptoms());
  EXPECT_EQ(at(18, false, 41), Symptoms{Symptom::kNoCarrier});
  EXPECT_EQ(at(19, true, 43), Symptoms{Symptom::kCarrierFlaps});
  EXPECT_FALSE(watch.is_steady("eth0", 50 * nic::kSecond));
  EXPECT_EQ(at(90, true, 43), Symptoms());
  EXPECT_TRUE(watch.is_steady("eth0", 90 * nic::kSecond));
}

TEST(FaultRoutes, OfferOnlyDetoursThatLeadThere) {
  const auto prefix = [](const char* text) { return *nic::Prefix::parse(text); };
  const auto gateway = nic::Address::parse("192.0.2.1");
  const std::vector<nic::Route> routes{{prefix("10.1.0.0/16"), gateway, "eth1"},
                                       {prefix("10.1.0.0/16"), gateway, "eth2", 5, false, false},
                                       {prefix("10.0.0.0/8"), gateway, "eth3"},
                                       {prefix("0.0.0.0/0"), gateway, "wan0"},
                                       {prefix("0.0.0.0/0"), gateway, "wan1", 5}};
  const auto detours = [&](const char* host) {
    std::string names;
    for (const nic::Route& route : ways_to(prefix(host), routes).detours) names += route.interface;
    return names;
  };
  EXPECT_EQ(detours("10.1.2.3"), "eth3");
  EXPECT_EQ(detours("10.2.2.3"), "");
  EXPECT_EQ(detours("198.51.100.1"), "wan1");
  EXPECT_FALSE(ways_to(prefix("2001:db8::1"), routes).current);
}

TEST(FaultRepair, JudgesADetourByTheTrafficSince) {
  const auto verdict = [](FailureRate after, double seconds) {
    return judge_detour({100, 1000}, after, Seconds(seconds)).verdict;
  };
  EXPECT_EQ(verdict({0, 1000}, 1), Assessment::kTooEarly);
  EXPECT_EQ(verdict({0, 0}, 100), Assessment::kTooEarly);
  EXPECT_EQ(verdict({5, 1000}, 3), Assessment::kHelps);
  EXPECT_EQ(verdict({90, 1000}, 3), Assessment::kDoesNotHelp);
  EXPECT_EQ(verdict({20, 20}, 7), Assessment::kHarms);
}

}  // namespace
}  // namespace ganglion::agent
