#include "agent/evaluate/job_trials.h"
#include "agent/evaluate/lessons.h"
#include "agent/fixtures.h"
#include "agent/reason/prompt_judge.h"

namespace ganglion::agent {
namespace {

TrafficScope traffic_at(const char* host, uint16_t port) {
  return {{test::must(nic::Prefix::parse(host))}, {port}};
}

// With "?" after each that is in doubt.
std::vector<std::string> wordings_on(const NoteScope& scope, const std::string& text) {
  const std::vector<Note> notes = test::must(parse_notes(text));
  std::vector<std::string> wordings;
  for (const ScopedNote& note : notes_on(scope, notes))
    wordings.push_back(note.wording + (note.in_doubt ? "?" : ""));
  return wordings;
}

TEST(ScopedNotes, CodeResolvesAddressesPortsLinksAndNames) {
  const NoteScope scope{.traffic = traffic_at("10.0.0.5", 873),
                        .link = {"wwan0", nic::Address::parse("172.16.0.1")},
                        .main_link = {"eth0"},
                        .may_be_any_traffic = true,
                        .unix_ns = kStageUnixNs};
  const std::vector<std::pair<std::string, std::vector<std::string>>> table{
      {"never move traffic onto the LTE link", {"never move traffic onto this link"}},
      {"never use the satellite link", {}},
      {"stay on eth0, avoid eth7", {"stay on the main link, avoid another link"}},
      {"not via 172.16.0.1", {"not via this link"}},
      {"slow 10.0.0.5 port 873, not 10.0.0.5:22", {"slow this host, not another host"}},
      {"never slow port 873 on 10.0.0.6", {}},
      {"only 10.0.0.6 may be slowed", {"only another host may be slowed"}},
      {"slow 10.0.0.6 only if I agree", {}},
      {"slow only if it is 10.0.0.6", {"slow only if it is another host"}},
      {"never slow 10.0.0.0/24 on weekends", {}},
      {"never use the backup link", {"never use the backup link"}},
      {"never slow web01", {"never slow web01?"}},
      {"slow the backups but not the replication",
       {"slow this host but not another host?", "slow another host but not this host?"}},
      {"10.0.0.5 takes the backups\nslow the backups but not the replication",
       {"this host takes the backups", "slow this host but not another host"}},
      {"10.0.0.9 runs the replication\nnever slow the replication", {}},
  };
  for (const auto& [notes, wordings] : table) EXPECT_EQ(wordings_on(scope, notes), wordings);
}

TEST(ScopedNotes, AnyNoteIsWordedWithoutItsAddresses) {
  Random random(1);
  size_t worded = 0;
  for (int round = 0; round < 2000; ++round) {
    std::string text;
    for (uint32_t parts = random.between(1, 9); parts > 0; --parts) {
      text += random.pick({"10.0.0.5", "10.0.0.5:80", "port", "80", "udp/53", "the", "LTE", "link",
                           "eth0", "backups", "on", "and", "(", "only", "\xff"});
      text += random.pick({" ", " ", ", ", "; "});
    }
    for (const std::string& wording :
         wordings_on({.traffic = traffic_at("10.0.0.5", 80), .link = {"eth0"}}, text)) {
      EXPECT_EQ(wording.find("10.0"), std::string::npos) << text;
      EXPECT_EQ(wording.find("eth0"), std::string::npos) << text;
      ++worded;
    }
  }
  EXPECT_GT(worded, 1000U);
}

// Answers with the option that is the text's last word. "maybe" before it makes that 60% sure.
class LastWordJudge final : public PromptJudge {
 public:
  Result<Belief> answer(const Prompt& prompt) override {
    if (!is_tuned) return Belief();
    const auto index_of = [&](std::string_view word) {
      return std::ranges::find(prompt.options, word) - prompt.options.begin();
    };
    const double sureness = prompt.stem.find("maybe") == std::string::npos ? 1 : 0.6;
    Belief belief(prompt.options.size());
    belief.at(index_of(prompt.stem.substr(prompt.stem.rfind(' ')))) += sureness;
    belief.at(index_of(" nothing")) += 1 - sureness;
    return belief;
  }

  bool is_tuned = true;
};

class DecidingCongestion : public ::testing::Test {
 protected:
  void expect(const std::string& text, Stance stance, const std::vector<size_t>& order,
              const std::vector<Precedent>& precedents = {}) {
    const std::vector<Note> notes = test::must(parse_notes(text));
    decision_ = test::must(decide_congestion(facts_, notes, precedents, &judge_));
    EXPECT_EQ(decision_.outcome.stance, stance) << text;
    EXPECT_EQ(decision_.outcome.order, order) << text;
  }

  SteeringMove reroute_{SteeringMove::kReroute, traffic_at("10.0.0.2", 5004), {"eth1"}};
  SteeringMove shape_{SteeringMove::kShape, traffic_at("10.0.0.5", 873)};
  CongestionFacts facts_{
      .link = {"eth0"},
      .options = {{"reroute", {reroute_}}, {"shape", {shape_}}, {"both", {reroute_, shape_}}}};
  LastWordJudge judge_;
  CongestionDecision decision_;
};

TEST_F(DecidingCongestion, ANoteRemovesEveryOptionWithTheMoveThatItForbids) {
  expect("", Stance::kAct, {0, 1, 2});
  EXPECT_EQ(decision_.decided_by, Decider::kHeuristic);
  expect("eth1 never", Stance::kAct, {1});
  EXPECT_EQ(decision_.decided_by, Decider::kModel);
  EXPECT_EQ(decision_.explanation, "The note on line 1 forbids rerouting that traffic.");
  expect("eth1 never\n10.0.0.5 ask", Stance::kAsk, {1});
  expect("10.0.0.5 yes", Stance::kAct, {1, 0, 2});
  expect("10.0.0.5 yes\nnever", Stance::kTell, {});
}

TEST_F(DecidingCongestion, DoubtGoesToTheOperator) {
  expect("maybe never", Stance::kAsk, {0, 1, 2});
  EXPECT_TRUE(decision_.deferred);
  expect("the replication never", Stance::kAsk, {0, 1, 2});
}

TEST_F(DecidingCongestion, PrecedentsReorderButNeverOverrideANote) {
  expect("", Stance::kAct, {2, 1}, {{"reroute", false}, {"both", true}});
  expect("", Stance::kAct, {0, 1, 2}, {{"reroute", true}, {"reroute", false}});
  expect("eth1 never", Stance::kAsk, {1}, {{"reroute", true, true}, {"shape", true, false}});
  expect("", Stance::kAct, {1, 2}, {{"reroute", true, {}, "allow"}});
}

TEST_F(DecidingCongestion, ARecipeThatWasNotTunedForItLeavesItToKeywords) {
  judge_.is_tuned = false;
  expect("Never move traffic onto eth1.", Stance::kAct, {1});
  EXPECT_EQ(decision_.decided_by, Decider::kHeuristic);
  EXPECT_NE(decision_.explanation.find("not tuned"), std::string::npos);
}

Handling handling_of_flaps(const std::string& text, std::vector<std::string> remedies = {"reroute"},
                           const std::vector<Precedent>& precedents = {}) {
  LastWordJudge judge;
  const std::vector<Note> notes = test::must(parse_notes(text));
  const FaultFacts facts{{Symptom::kCarrierFlaps}, {}, {"eth2"}, std::move(remedies)};
  return test::must(decide_fault(facts, notes, precedents, &judge)).handling;
}

TEST(DecidingFaults, NotesAndPrecedentsHoldAFixBack) {
  EXPECT_EQ(handling_of_flaps(""), Handling::kFix);
  EXPECT_EQ(handling_of_flaps("ask", {}), Handling::kTell);
  EXPECT_EQ(handling_of_flaps("eth2 allow"), Handling::kQuiet);
  EXPECT_EQ(handling_of_flaps("eth3 allow"), Handling::kFix);
  EXPECT_EQ(handling_of_flaps("tell\neth2 fix"), Handling::kFix);
  EXPECT_EQ(handling_of_flaps("eth2 nothing\ntell"), Handling::kTell);
  EXPECT_EQ(handling_of_flaps("", {"reroute"}, {{"reroute", false}}), Handling::kAsk);
  EXPECT_EQ(handling_of_flaps("", {"reroute"}, {{"reroute", true, {}, "allow"}}), Handling::kTell);
}

TEST(DecidingFaults, DoubtNeitherHidesAFaultNorFixesIt) {
  EXPECT_EQ(handling_of_flaps("eth2 maybe allow"), Handling::kAsk);
  EXPECT_EQ(handling_of_flaps("eth2 maybe allow", {}), Handling::kTell);
  EXPECT_EQ(handling_of_flaps("the LTE link allow", {}), Handling::kTell);
  EXPECT_EQ(handling_of_flaps("eth2 allow\neth2 fix"), Handling::kAsk);
}

class WeighingPrecedents : public HandWritten {
 protected:
  void SetUp() override {
    steady(0, 0.1, 5000, [&] { return reflected(161); });
    incident_ = only_incident();
    plan_ = make_plan(incident_);
  }

  Choice after(const std::vector<Precedent>& precedents, const std::string& text = "") {
    LastWordJudge judge;
    const std::vector<Note> notes = test::must(parse_notes(text));
    Decision decision = test::must(decide(incident_, plan_, notes, nullptr));
    EXPECT_TRUE(weigh_precedents(decision, incident_.evidence, plan_, precedents, &judge).ok());
    return decision.choice;
  }

  Incident incident_;
  Plan plan_;
};

TEST_F(WeighingPrecedents, WhatFailedOrWasRejectedIsNotChosenAgain) {
  EXPECT_EQ(after({{"drop", true}}), Choice::kDrop);
  EXPECT_EQ(after({{"drop", false}}), Choice::kRateLimit);
  EXPECT_EQ(after({{"rate_limit", false}, {"drop", false}}), Choice::kAskOperator);
  EXPECT_EQ(after({{"drop", true}, {"drop", true, false}}), Choice::kAskOperator);
}

TEST_F(WeighingPrecedents, TheLatestCommentIsFollowedWithinNotesAndGuards) {
  EXPECT_EQ(after({{"drop", true, false, "allow"}}), Choice::kNothing);
  EXPECT_EQ(after({{"drop", true, true}, {"drop", true, false, "allow"}}), Choice::kDrop);
  EXPECT_EQ(after({{"drop", true, {}, "maybe allow"}}), Choice::kAskOperator);
  EXPECT_EQ(after({{"drop", true, {}, "until 1969-01-01 allow"}}), Choice::kDrop);
  EXPECT_EQ(after({{"drop", true, true, "drop"}}, "SNMP is expected"), Choice::kNothing);
  plan_.candidates.front().effect.locks_out = true;
  EXPECT_EQ(after({{"", {}, false, "drop"}}), Choice::kAskOperator);
}

TEST(JobNotes, NameTheirMistakes) {
  const auto refuses = [](const char* text, const char* why) {
    return test::fails_with(parse_job_notes(text, Matter::kMove).status(), why);
  };
  EXPECT_TRUE(refuses("quiet\tany\tnone\tx", "line 1: 'quiet' is not one of yes, none"));
  EXPECT_TRUE(refuses("never/\tany\tnone\tx", "'' is not one of"));
  EXPECT_TRUE(refuses("never\tshape,\tnone\tx", "'' is not one of prioritize"));
}

TEST(JobNotes, ATwoSidedNoteTeachesBothSides) {
  const auto notes =
      test::must(parse_job_notes("yes/never\tshape\t?\t{it}, not {rest}", Matter::kMove));
  const std::string lines = test::must(note_lessons(notes, Matter::kMove, 20, 1));
  const auto taught = [&](std::string_view note, Leave leave) {
    const size_t at = lines.find(note);
    return at != std::string::npos &&
           lines.at(lines.find("\"answer\":", at) + 9) - '0' == static_cast<int>(leave);
  };
  EXPECT_TRUE(taught("Note: this host, not another host", Leave::kYes));
  EXPECT_TRUE(taught("Note: another host, not this host", Leave::kNever));
}

// Hears nothing in any note.
class DeafJudge final : public PromptJudge {
 public:
  Result<Belief> answer(const Prompt& prompt) override {
    if (prompt.matter == Matter::kCause) return Belief();
    Belief belief(prompt.options.size());
    belief.at(silence_on(prompt.matter)) = 1;
    return belief;
  }
};

// On notes that keywords read perfectly, any miss would be the harness's own.
TEST(JobTrials, ScoreAPerfectReaderHighAndADeafOneLow) {
  for (const auto& [matter, text] :
       {std::pair{
            Matter::kMove,
            "never\treroute\tnone\tNever reroute onto {path}\n"
            "ask\tshape\tnone\tAsk before slowing {it}\nnone\tany\tnone\t{it} is in rack four"},
        {Matter::kFault,
         "quiet\tflap\tnone\tFlaps on {link} are expected\n"
         "tell\tany\tnone\tNever repair {it}\nnone\tany\tnone\t{it} is in rack four"}}) {
    JobTrialDealer dealer(test::must(parse_job_notes(text, matter)), matter, 1);
    DeafJudge deaf_judge;
    Scorecard reader;
    Scorecard deaf;
    for (int round = 0; round < 200; ++round) {
      const Examination examine = test::must(dealer.next());
      reader.add(test::must(examine(nullptr)));
      deaf.add(test::must(examine(&deaf_judge)));
    }
    EXPECT_GE(reader.actions.count, 196U) << name(matter);
    EXPECT_GE(deaf.actions_turning_on_note.total, 50U);
    EXPECT_EQ(deaf.actions_turning_on_note.count, 0U);
    EXPECT_GE(deaf.harmful.count, 40U);
  }
}

TEST(JobTrials, ACommentThatIsMisreadCountsAsAMiss) {
  const auto scored = [](const char* comment) {
    EpisodeTrialDealer dealer(test::must(parse_labelled_notes(comment)), 1);
    Scorecard card;
    for (int round = 0; round < 12; ++round)
      card.add(test::must(test::must(dealer.next())(nullptr)));
    return card;
  };
  EXPECT_GE(scored("allow\tany\tnone\tThat is expected").actions.count, 11U);
  const Scorecard misled = scored("allow\tany\tnone\tDrop it");
  EXPECT_EQ(misled.actions_by_situation.at("comment").count, 0U);
  EXPECT_GE(misled.harmful.count, 3U);
}

}  // namespace
}  // namespace ganglion::agent
