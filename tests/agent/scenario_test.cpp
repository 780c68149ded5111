#include <regex>

#include "agent/fixtures.h"
#include "agent/reason/explain.h"
#include "base/text.h"
#include "packets/packets.h"
#include "rules/tcpdump_filter.h"

namespace ganglion::agent {
namespace {

std::vector<std::string> filters_of(const Candidate& candidate) {
  std::vector<std::string> filters;
  filters.reserve(candidate.rules.size());
  for (const rules::Rule& rule : candidate.rules) filters.push_back(tcpdump_filter(rule.match));
  return filters;
}

void expect_only_known_figures(const Finding& finding) {
  std::string known =
      finding.evidence.target.to_string() + " " + joined(describe_evidence(finding.evidence), " ");
  for (const Candidate& candidate : finding.plan.candidates)
    known += describe_effect(candidate.effect);
  const std::string text = explain(finding.evidence, finding.plan, finding.decision);
  static const std::regex kFigure("[0-9][0-9a-f.:/]*[0-9%]");
  for (std::sregex_iterator figure(text.begin(), text.end(), kFigure), end; figure != end;
       ++figure) {
    EXPECT_NE(known.find(figure->str()), std::string::npos) << text;
  }
}

// The twin's claims are checked with libpcap against the packets that the generator labelled.
void expect_handled(const ScenarioSpec& spec) {
  const Scenario scenario = generate_scenario(spec);
  const std::vector<Finding> findings =
      test::must(analyse(incidents_in(scenario.merged()), {}, nullptr));
  ASSERT_EQ(findings.size(), 1U);
  const Finding& finding = findings.front();
  EXPECT_EQ(words(finding.decision.diagnosis).name, words(spec.kind).name);
  EXPECT_TRUE(finding.chosen().is_permitted());
  expect_only_known_figures(finding);
  if (finding.is_benign() || spec.kind == Diagnosis::kArpSpoofing) {
    EXPECT_TRUE(finding.chosen().rules.empty());
    return;
  }
  const Candidate& drop = finding.plan.candidates.front();
  if (spec.kind <= Diagnosis::kCarpetBombing && spec.kind != Diagnosis::kHttpFlood) {
    EXPECT_GE(test::libpcap_share(filters_of(drop), scenario.event.frames()), 0.9);
  }
  if (finding.decision.choice == Choice::kDrop && spec.has_background) {
    EXPECT_LE(test::libpcap_share(filters_of(drop), scenario.background.frames()), 0.001)
        << joined(filters_of(drop), "\n");
  }
}

class EveryKind : public ::testing::TestWithParam<size_t> {};

TEST_P(EveryKind, IsOneIncidentWithRulesThatSpareGoodTraffic) {
  for (uint64_t seed = 0; seed < 8; ++seed) {
    ScenarioSpec spec{static_cast<Diagnosis>(GetParam()), seed * 100 + GetParam()};
    const bool needs_v4 =
        spec.kind == Diagnosis::kArpSpoofing || spec.kind == Diagnosis::kDhcpFlood;
    if ((seed & 1) != 0 && !needs_v4) spec.vantage.host = {0x20010db800010000, 10};
    spec.vantage.one_way = (seed & 2) != 0;
    spec.has_background = (seed & 4) != 0;
    SCOPED_TRACE(seed);
    expect_handled(spec);
  }
}

INSTANTIATE_TEST_SUITE_P(Synthetic, EveryKind, ::testing::Range<size_t>(0, kDiagnosisCount),
                         [](const auto& kind) {
                           return std::string(words(static_cast<Diagnosis>(kind.param)).name);
                         });

TEST(Scenario, RulesFollowTheAttackIntoEveryFraming) {
  uint64_t seed = 0;
  for (const nic::Framing& framing : test::every_framing()) {
    SCOPED_TRACE(++seed);
    expect_handled({Diagnosis::kUdpAmplification, seed, {.framing = framing}});
  }
}

TEST(Scenario, BackgroundAloneIsQuiet) {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    EXPECT_TRUE(
        incidents_in(
            generate_scenario({.seed = seed, .vantage = {.one_way = seed % 2 == 0}}).background)
            .empty());
  }
}

}  // namespace
}  // namespace ganglion::agent
