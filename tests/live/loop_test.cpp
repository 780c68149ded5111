#include <arpa/inet.h>

#include "live/fixtures.h"
#include "packets/lab.h"

namespace ganglion::agent::live {
namespace {

// The test stands in for a job. The rules are in the kernel's nftables, on loopback.
class Looping : public test::Lab {
 protected:
  Looping() {
    settings_.mode = "enforce";
    settings_.back_ends = {"nftables"};
  }

  // Without stop(), as after a crash.
  void start(const rules::Allowlist& allowlist = {}) {
    shell("ip link set lo up; ip address replace 10.0.0.5/32 dev lo");
    const auto open = [this](const Place& place) {
      return rules::Enforcer::open(place.back_end, place.interface, settings_.limits());
    };
    loop_ = std::make_unique<Loop>(settings_, Texts{"lo"}, open, *memory_, journal_);
    must(loop_->start(allowlist));
  }

  static rules::Enforcer kernel() { return must(rules::Enforcer::open("nftables", "lo")); }

  // The ports that rules are in force for.
  static std::set<uint32_t> ports() {
    std::set<uint32_t> found;
    for (const rules::HeldRule& held : must(kernel().list()).rules) {
      found.insert(held.rule.match.find(rules::Field::kDestinationPort)->ranges.at(0).low);
    }
    return found;
  }

  static void send_to(uint16_t port, int count) {
    const Descriptor out(socket(AF_INET, SOCK_DGRAM, 0));
    const sockaddr_in to{AF_INET, htons(port), {inet_addr("10.0.0.5")}};
    while (count-- > 0)
      sendto(out.get(), "x", 1, 0, reinterpret_cast<const sockaddr*>(&to), sizeof to);
  }

  void raise(const Concern& about) { loop_->raise("test", about); }

  void end(Concern about) {
    about.is_over = true;
    raise(about);
  }

  Checkup assess(Assessment::Verdict verdict) {
    loop_->tend();
    Checkup checkup = loop_->checkups("test").at(0);
    loop_->reflect("test", checkup, {verdict, 0.1, "as measured"});
    return checkup;
  }

  // Since the last call.
  Texts events() { return std::exchange(events_, {}); }

  test::TempDir dir_;
  AgentSettings settings_;
  std::unique_ptr<memory::Memory> memory_ = must(memory::Memory::open(dir_.path()));
  Texts events_;
  Journal journal_{*memory_, [this](const std::string& json, const std::string&) {
                     const serve::Fields event = fields(json);
                     events_.push_back(event.text("event"));
                     if (event.has("remedy")) events_.back() += " " + event.text("remedy");
                   }};
  std::unique_ptr<Loop> loop_;
  const Concern flood_ = concern({remedy("first", 1), remedy("second", 2)});
};

using Ports = std::set<uint32_t>;

TEST_F(Looping, ObservingTouchesNothing) {
  settings_.mode = "observe";
  start(must(allowlist_from({"10.9.0.0/16"}, {})));
  raise(flood_);
  raise(flood_);
  EXPECT_EQ(events(), (Texts{"decided", "would_apply first"}));
  EXPECT_TRUE(fails_with(loop_->add(flood_.remedies[0].steps, Seconds(9), {}, "me"), "observes"));
  Concern asking = flood_;
  asking.stance = Stance::kAsk;
  raise(asking);
  EXPECT_TRUE(fails_with(loop_->approve({"1"}, "me"), "observes"));
  shell("test -z \"$(nft list ruleset)\"");
}

TEST_F(Looping, ARemedyThatDoesNotHelpIsRolledBackAndIsNotFirstNextTime) {
  start();
  raise(flood_);
  send_to(2, 10);
  EXPECT_EQ(assess(Assessment::kDoesNotHelp).counters.at(0).dropped, 0U);
  EXPECT_EQ(ports(), Ports{2});
  raise(flood_);
  send_to(2, 10);
  EXPECT_EQ(assess(Assessment::kHelps).counters.at(0).dropped, 10U);
  assess(Assessment::kNoLongerNeeded);
  end(flood_);
  EXPECT_EQ(events(), (Texts{"decided", "applied first", "rolled_back first", "applied second",
                             "kept second", "released second", "ended"}));
  EXPECT_EQ(ports(), Ports{});

  start();
  raise(flood_);
  EXPECT_EQ(events(), (Texts{"decided", "applied second"}));
  EXPECT_EQ(loop_->precedents("test", flood_).size(), 2U);
  assess(Assessment::kHarms);
  EXPECT_EQ(ports(), Ports{1}) << "it is still there to fall back on";
}

TEST_F(Looping, WhereAllHaveFailedTheOperatorIsAskedForAWhile) {
  const Concern only = concern({remedy("first", 1)});
  start();
  raise(only);
  assess(Assessment::kDoesNotHelp);
  end(only);
  raise(only);
  EXPECT_EQ(events().back(), "proposed first");
  raise(concern({remedy("first", 3, "10.0.0.6")}, "10.0.0.6"));
  EXPECT_EQ(ports(), Ports{3}) << "another target is not left unguarded for it";
  settings_.retry_after = Seconds(0);
  raise(only);
  EXPECT_EQ(ports(), (Ports{1, 3}));
}

TEST_F(Looping, ANewDecisionConfirmsRefinesOrLifts) {
  start();
  Concern about = concern({remedy("drop", 1)});
  about.decided_by = "reflex";
  raise(about);
  about.decided_by = "model";
  raise(about);
  about.remedies = {remedy("drop", 2)};
  raise(about);
  EXPECT_EQ(ports(), Ports{2});
  about.stance = Stance::kTell;
  raise(about);
  EXPECT_EQ(ports(), Ports{});
  EXPECT_EQ(events(), (Texts{"decided", "applied drop", "decided", "decided", "released drop",
                             "applied drop", "decided", "released drop"}));
  EXPECT_EQ(must(memory_->episodes_json({})).size(), 1U);
}

TEST_F(Looping, LimitsHoldWhateverTheJobSays) {
  settings_.max_rules = 2;
  settings_.unknown_collateral = "ask";
  start();
  Concern about = concern({remedy("wide", 1, "10.0.0.0/8"), remedy("costly", 2),
                           remedy("unknown", 3), remedy("many", 4), remedy("half", 7)});
  about.remedies[1].collateral = 0.5;
  about.remedies[2].collateral.reset();
  for (const int port : {5, 6}) about.remedies[3].steps.push_back(remedy("", port).steps[0]);
  about.remedies[4].steps.push_back({remedy("", 8).steps[0].rule, "gone0"});
  raise(about);
  EXPECT_EQ(events(), (Texts{"decided", "refused wide", "refused costly", "refused unknown",
                             "refused many", "refused half", "proposed costly"}));
  EXPECT_TRUE(fails_with(loop_->approve({"1"}, "me"), "the limit is 2"));
  EXPECT_TRUE(fails_with(loop_->approve({"1", "wide", false, true}, "me"), "wider"));
  EXPECT_EQ(ports(), Ports{});
  must(loop_->approve({.proposal = "1", .forces = true}, "me"));
  raise(about);
  EXPECT_EQ(ports(), Ports{2});
}

TEST_F(Looping, ApprovalIsForWhatTheOperatorSaw) {
  settings_.mode = "approve";
  start();
  raise(flood_);
  EXPECT_EQ(ports(), Ports{});
  must(loop_->approve({.proposal = "1.1", .rejects = true}, "me"));
  EXPECT_TRUE(fails_with(loop_->approve({"1.1"}, "me"), "is now 1.2"));
  EXPECT_TRUE(fails_with(loop_->approve({"1x"}, "me"), "no proposal"));
  must(loop_->approve({"1.2"}, "me"));
  raise(flood_);
  EXPECT_EQ(ports(), Ports{2});
  loop_->stop();
  raise(flood_);
  EXPECT_EQ(events().back(), "proposed second");
}

TEST_F(Looping, FeedbackLiftsTheRuleAndHoldsNextTime) {
  start();
  raise(flood_);
  must(memory_->add({1, false}, 1));
  loop_->heed({1, false});
  raise(flood_);
  end(flood_);
  raise(flood_);
  EXPECT_EQ(events(), (Texts{"decided", "applied first", "rolled_back first", "ended", "decided",
                             "proposed first"}));
  EXPECT_EQ(ports(), Ports{});
}

TEST_F(Looping, ARuleOutlastsItsEventWhileItDrops) {
  settings_.release_after = Seconds(0);
  settings_.release_pps = 1;
  start();
  raise(flood_);
  end(flood_);
  for (int round = 0; round < 2; ++round) {
    send_to(1, 100);
    loop_->tend();
    EXPECT_EQ(ports(), Ports{1});
  }
  loop_->tend();
  EXPECT_EQ(ports(), Ports{});
}

TEST_F(Looping, RulesAreRenewedAndPutBack) {
  start();
  raise(flood_);
  must(kernel().install({flood_.remedies[0].steps[0].rule}, Seconds(5)));
  loop_->tend();
  EXPECT_GT(must(kernel().list()).rules.at(0).remaining.count(), 10);
  shell("nft flush ruleset");
  loop_->tend();
  EXPECT_EQ(events().back(), "restored");
  must(loop_->remove({must(kernel().list()).rules.at(0).id}, {}, false, "me"));
  raise(flood_);
  loop_->tend();
  EXPECT_EQ(ports(), Ports{}) << "what the operator removed stays out";
}

TEST_F(Looping, OperatorsRulesAndSharedRulesSurviveOurs) {
  start();
  must(kernel().install({remedy("", 1).steps[0].rule}, Seconds(3600)));
  raise(flood_);
  Concern twin = concern({remedy("drop", 2)}, "a");
  raise(twin);
  raise(concern({remedy("drop", 2)}, "b"));
  raise(concern({remedy("drop", 3)}, "c"));
  must(kernel().install({remedy("", 3).steps[0].rule}, Seconds(3600)));
  twin.stance = Stance::kTell;
  raise(twin);
  EXPECT_EQ(ports(), (Ports{1, 2, 3}));
  loop_->stop();
  EXPECT_EQ(ports(), (Ports{1, 3}));
  EXPECT_GT(must(kernel().list()).rules.at(0).remaining.count(), 3000);
}

TEST_F(Looping, AfterACrashItKeepsWhatStillDropsAndNothingElseOfItsOwn) {
  settings_.release_after = Seconds(0);
  settings_.release_pps = 1;
  start();
  raise(flood_);
  raise(concern({remedy("drop", 2)}, "quiet"));
  must(kernel().install({remedy("", 9).steps[0].rule}, Seconds(25)));
  start();
  send_to(1, 100);
  loop_->tend();
  EXPECT_EQ(ports(), (Ports{1, 9}));
  EXPECT_EQ(fields(must(memory_->episodes_json({})).at(0)).text("outcome"), "interrupted");
  settings_.mode = "observe";
  start();
  EXPECT_EQ(ports(), Ports{9});
  EXPECT_TRUE(must(memory_->own_rules()).empty());
}

TEST_F(Looping, TheAllowlistChangesInTheDataPlaneAndSparesOperatorsEntries) {
  const rules::Allowlist theirs = must(allowlist_from({"10.9.0.7", "10.8.0.0/16"}, {}));
  must(kernel().set_allowlist(theirs));
  start(must(allowlist_from({"10.9.0.0/16"}, {})));
  raise(flood_);
  send_to(1, 5);
  must(loop_->set_allowlist(must(allowlist_from({"10.9.0.0/16"}, {"10.0.0.5"}))));
  send_to(1, 5);
  EXPECT_EQ(assess(Assessment::kTooEarly).counters.at(0).dropped, 5U);
  start();
  EXPECT_EQ(must(kernel().list()).allowlist, united(theirs, {}));
}

TEST_F(Looping, PausingLiftsAllUntilItResumes) {
  start();
  raise(flood_);
  EXPECT_EQ(loop_->pause("me").size(), 1U);
  raise(flood_);
  loop_->tend();
  shell("test -z \"$(nft list ruleset)\"");
  must(loop_->resume("me"));
  EXPECT_EQ(ports(), Ports{1});
}

TEST_F(Looping, OpenEpisodesAreBounded) {
  start();
  raise(flood_);
  for (size_t count = 0; count < Loop::kMaxOpenEpisodes; ++count) {
    raise({.key = std::to_string(count), .kind = "scan"});
  }
  EXPECT_EQ(events().size(), Loop::kMaxOpenEpisodes + 3) << "one has ended";
  EXPECT_EQ(ports(), Ports{1});
}

}  // namespace
}  // namespace ganglion::agent::live
