#include "base/text.h"
#include "steer/world.h"

namespace ganglion::agent::steer {
namespace {

// With the video's 2 Mbit/s it fills out0 after 10 s.
double rising_bulk(double time) { return 3 + 0.5 * time; }

std::string names_in(const Concern& concern) {
  std::vector<std::string> names;
  names.reserve(concern.remedies.size());
  for (const Remedy& remedy : concern.remedies) names.push_back(remedy.name);
  return joined(names, " ");
}

bool says(const Concern& concern, std::string_view words) {
  return (joined(concern.evidence, "\n") + concern.explanation).find(words) != std::string::npos;
}

class Steer : public testing::Test {
 protected:
  const Concern& next_concern(double by = 30) {
    if (!world.run_until(by)) throw std::runtime_error("nothing was raised");
    return world.raised.back();
  }
  const Concern& under_rising_load() {
    world.add_video();
    world.add_flow("10.0.3.9", 9000, rising_bulk);
    return next_concern();
  }
  // As the loop would, until there is a verdict other than `until_not`.
  Assessment follow(const Concern& concern, Assessment::Verdict until_not, uint64_t matched = 100) {
    const Remedy& remedy = concern.remedies.at(0);
    const std::vector<rules::Counters> counters(remedy.steps.size(), {matched});
    for (int step = 1; step < 60; ++step) {
      world.run_until(world.time + 0.5);
      Assessment found = world.job->assess(concern, remedy, Seconds(0.5 * step), counters);
      if (found.verdict != until_not && found.verdict != Assessment::kTooEarly) return found;
    }
    return {};
  }

  World world;
};

TEST_F(Steer, ActsBeforeARisingLoadFillsTheLink) {
  const Concern& concern = under_rising_load();
  EXPECT_GT(world.time, 6);
  EXPECT_LT(world.time, 9);
  EXPECT_EQ(concern.stance, Stance::kAct);
  EXPECT_EQ(concern.traits[0], "rising_load");
  EXPECT_EQ(names_in(concern), "prioritize shape_others");
  const Step& step = concern.remedies[0].steps.at(0);
  EXPECT_EQ(step.interface, "out0");
  EXPECT_EQ(rules::label_of(step.rule), "prioritize 0 out dst host 10.0.2.5 and udp dst port 5004");
  EXPECT_LT(*concern.remedies[0].collateral, 0.005);
  EXPECT_FALSE(world.run_until(12)) << "the same decision is not raised again";
}

TEST_F(Steer, SteadyLoadDrawsNothingEvenHighOrSeenTwice) {
  world.seen_on = {0, 1};
  world.add_video();
  world.add_flow(
      "10.0.3.9", 9000, [](double time) { return time < 3.3 ? 1 : 7.5; }, 1, 1);
  EXPECT_FALSE(world.run_until(40)) << world.raised[0].explanation;
}

TEST_F(Steer, SeesMicroburstsOnAHalfEmptyLink) {
  world.add_video();
  world.add_flow(
      "10.0.3.9", 9000, [](double) { return 2; }, 40);
  const Concern& concern = next_concern();
  EXPECT_EQ(concern.traits[0], "microbursts");
  EXPECT_TRUE(says(concern, "microbursts in the last second"));
  EXPECT_EQ(concern.remedies.at(0).name, "prioritize");
}

TEST_F(Steer, PrefersAnIdlePathToCostingTheOthers) {
  world.add_alternative(10);
  const Concern& concern = under_rising_load();
  EXPECT_EQ(concern.remedies.at(0).name, "reroute");
  EXPECT_EQ(concern.remedies[0].steps.at(0).rule.next_interface, "alt0");
}

TEST_F(Steer, ComposesTwoStepsWhereNoneIsEnough) {
  world.add_alternative(20);
  world.add_video([](double time) { return 4 + time; });
  world.add_flow(
      "10.0.4.9", 9000, [](double) { return 4; }, 80);
  const Concern& concern = next_concern();
  EXPECT_EQ(names_in(concern), "reroute+prioritize reroute+shape_others");
  EXPECT_EQ(concern.remedies.at(0).steps.at(1).interface, "alt0");
  EXPECT_TRUE(says(concern, "not enough alone: prioritize"));
  EXPECT_TRUE(says(concern, "not enough alone: reroute"));
}

TEST_F(Steer, ShapesAsManyFlowsAsItTakesForABottleneckElsewhere) {
  world.set_link("out0", 1000);
  world.settings.links.push_back({"out0", "10 Mbit/s"});
  world.add_video();
  for (const char* host : {"10.0.3.8", "10.0.3.9"}) {
    world.add_flow(
        host, 9000, [](double) { return 2; }, 40);
  }
  const Concern& concern = next_concern();
  EXPECT_TRUE(says(concern, "(configured)"));
  EXPECT_EQ(names_in(concern), "shape_others+shape_others");
}

TEST_F(Steer, TakesAPathFromTheConfiguration) {
  world.set_link("alt0", 10);
  world.settings.links.push_back(
      {.interface = "alt0", .via = "10.0.11.2", .reaches = {"10.0.0.0/16"}});
  EXPECT_EQ(under_rising_load().remedies.at(0).steps.at(0).rule.next_hop->to_string(), "10.0.11.2");
}

TEST_F(Steer, NeitherADefaultRouteNorASlowPathIsAnAlternative) {
  world.set_link("wan0", 100);
  world.add_route("0.0.0.0/0", "wan0");
  world.add_alternative(100);
  world.settings.links.push_back({.interface = "alt0", .delay = Seconds(0.05)});
  EXPECT_EQ(names_in(under_rising_load()), "prioritize shape_others");
}

TEST_F(Steer, ForecastsLoadThatOnlyCountersShow) {
  world.add_video();
  LinkReading& link = world.links["out0"];
  link.has_queue = true;
  world.each_review = [&] {
    link.all.bytes += static_cast<uint64_t>((2 + rising_bulk(world.time)) * 1e6 / 8 * 0.05);
  };
  EXPECT_EQ(names_in(next_concern(9.5)), "prioritize");
}

TEST_F(Steer, DoesNotSaveOneGoalByBreakingAnother) {
  world.set_notes(std::string(kVideoGoal) + "Keep 10.0.4.7 under 20 ms");
  world.add_alternative(3);
  world.add_flow("10.0.4.7", 7000, [](double) { return 2; });
  for (const Remedy& remedy : under_rising_load().remedies) {
    EXPECT_EQ(remedy.name.find("reroute"), std::string::npos);
  }
}

TEST_F(Steer, OnlyTellsWhereNoPlanCanBeApplied) {
  world.refused = rules::Action::kReroute;
  world.add_alternative(30);
  world.add_video([](double) { return 12; });
  const Concern& concern = next_concern();
  EXPECT_EQ(concern.stance, Stance::kTell);
  EXPECT_TRUE(says(concern, "No plan"));
}

TEST_F(Steer, AllowlistedTrafficCanOnlyBePrioritized) {
  world.add_alternative(10);
  world.allowed.sources = {*nic::Prefix::parse("10.0.1.0/24")};
  EXPECT_EQ(names_in(under_rising_load()), "prioritize");
}

TEST_F(Steer, ObeysNotesAndPrecedents) {
  world.past = {{"prioritize", false}};
  EXPECT_EQ(names_in(under_rising_load()), "shape_others");
  world.set_notes(std::string(kVideoGoal) + "Never throttle 10.0.3.9.");
  const Concern& concern = next_concern(world.time + 1);
  EXPECT_EQ(concern.stance, Stance::kAsk);
  EXPECT_EQ(names_in(concern), "prioritize");
  world.set_notes("");
  EXPECT_TRUE(next_concern(world.time + 1).is_over);
}

TEST_F(Steer, KeepsARemedyUntilTheLoadIsGone) {
  world.settings.calm = Seconds(2);
  world.add_video();
  world.add_flow("10.0.3.9", 9000, [](double time) { return time < 8 ? 10 : 3; });
  const Concern concern = next_concern();
  EXPECT_EQ(follow(concern, Assessment::kTooEarly).verdict, Assessment::kHelps);
  EXPECT_EQ(follow(concern, Assessment::kHelps).verdict, Assessment::kNoLongerNeeded);
  EXPECT_NEAR(world.time, 10.5, 1);
  EXPECT_TRUE(next_concern(world.time + 1).is_over);
}

TEST_F(Steer, BelievesTheQueueOverTheTwin) {
  LinkReading& link = world.links["out0"];
  const Concern concern = under_rising_load();
  link.has_queue = true;
  link.all.backlog_bytes = link.first.backlog_bytes = 50'000;
  world.each_review = [&] { link.all.bytes += 62'500; };
  const Assessment assessment = follow(concern, Assessment::kTooEarly);
  EXPECT_EQ(assessment.verdict, Assessment::kDoesNotHelp);
  EXPECT_NE(assessment.observation.find("shows delay 40.0 ms"), std::string::npos);
}

TEST_F(Steer, ARuleThatMatchesNothingDoesNotHelp) {
  const Concern concern = under_rising_load();
  EXPECT_EQ(follow(concern, Assessment::kTooEarly, 0).verdict, Assessment::kDoesNotHelp);
}

TEST_F(Steer, SamplesAFastLinkWithoutFalseAlarms) {
  world.set_link("out0", 2000);
  world.add_video();
  world.add_flow(
      "10.0.3.9", 9000, [](double time) { return time < 3 ? 1800 : 2400; }, 8);
  EXPECT_FALSE(world.run_until(3));
  EXPECT_EQ(next_concern(4.5).remedies.at(0).name, "prioritize");
}

}  // namespace
}  // namespace ganglion::agent::steer
