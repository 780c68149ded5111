#include "agent/live/site.h"
#include "agent/memory/schema.h"
#include "base/file.h"
#include "base/random.h"
#include "live/fixtures.h"

namespace ganglion::agent::live {
namespace {

using memory::Database;
using memory::Memory;

class Remembering : public ::testing::Test {
 protected:
  int64_t add(const Concern& about, std::optional<bool> helped = {}, bool has_ended = true) {
    memory::Episode episode{must(memory_->next_episode()), "defence", about, "", ++clock_};
    if (has_ended) episode.ended_ns = clock_;
    if (helped) {
      episode.attempts.push_back(
          {1, about.remedies.at(0), clock_, clock_, "released", "seen", 0.5, helped});
    }
    must(memory_->save(episode));
    return episode.id;
  }

  Texts recalled(const Concern& about) {
    Texts found;
    for (const memory::Recollection& one : must(memory_->recall(about, 0))) {
      const Precedent& p = one.precedent;
      found.push_back(p.remedy + (p.helped.value_or(p.operator_agreed == true) ? "+" : "-") +
                      p.comment);
    }
    return found;
  }

  std::string answer(const std::string& question) {
    return fields(must(memory_->answer_json(question, &live_))).text("answer");
  }

  test::TempDir dir_;
  std::unique_ptr<Memory> memory_ = must(Memory::open(dir_.path()));
  std::vector<memory::LiveRule> live_;
  int64_t clock_ = 0;
};

// The file makes a memory of version 1. That must open for ever, so never change it.
TEST(MemoryFile, Version1Opens) {
  const test::TempDir dir;
  const std::string dump = must(read_file(LIVE_TEST_DIR "/memory_version_1.sql", 1 << 20));
  must(Database::open(Memory::path_in(dir.path()), std::array{std::string_view(dump)}));
  const auto memory = must(Memory::open(dir.path()));
  const serve::Fields episode = fields(must(memory->episodes_json({})).at(0));
  EXPECT_EQ(episode.text("target"), "10.10.10.10");
  EXPECT_EQ(episode.text("decided_where"), "local");
  EXPECT_EQ(episode.objects("attempts").at(0).flag("helped"), true);
  EXPECT_EQ(episode.objects("feedback").at(0).text("comment"), "well done");
  EXPECT_EQ(must(rules::rule_from_label(must(memory->own_rules()).at(0).label)).action,
            rules::Action::kDrop);
  EXPECT_EQ(must(memory->allowlist({}, "operator")).sources.size(), 1U);
  EXPECT_EQ(must(memory->baseline("defence")), std::string("a\0\xff", 3));
  EXPECT_EQ(fields(must(memory->audit_json({})).at(0)).text("event"), "ready");
  EXPECT_EQ(must(memory->next_episode()), 2);
}

TEST_F(Remembering, MigratesWhollyOrNotAtAllAndRefusesANewerFile) {
  add(concern({}));
  memory_.reset();
  const std::string path = Memory::path_in(dir_.path());
  std::vector<std::string_view> steps(memory::kMigrations.begin(), memory::kMigrations.end());
  steps.emplace_back("DELETE FROM episodes; this is no SQL;");
  EXPECT_TRUE(fails_with(Database::open(path, steps).status(), "syntax"));
  EXPECT_EQ(must(must(Memory::open(dir_.path()))->episodes_json({})).size(), 1U);

  steps.back() = "ALTER TABLE episodes ADD COLUMN site TEXT DEFAULT 'here';";
  EXPECT_EQ(must(must(Database::open(path, steps)).value("SELECT site FROM episodes")).text(),
            "here");
  const std::string before = must(read_file(path, 1 << 20));
  EXPECT_TRUE(fails_with(Memory::open(dir_.path()).status(), "from a newer Ganglion"));
  EXPECT_EQ(must(read_file(path, 1 << 20)), before);
}

TEST(MemoryFile, OtherFilesAreLeftAlone) {
  const test::TempDir dir;
  const std::string path = Memory::path_in(dir.path());
  must(must(Database::open(path, {})).run("CREATE TABLE theirs (x)"));
  EXPECT_TRUE(fails_with(Memory::open(dir.path()).status(), "another program's"));
  const std::string text(4096, 'x');
  dir.write("memory.sqlite", text);
  EXPECT_TRUE(fails_with(Memory::open(dir.path()).status(), "not a database"));
  EXPECT_EQ(must(read_file(path, 1 << 20)), text);
}

TEST_F(Remembering, ForgetsTheOldestButNothingOpen) {
  const int64_t open = add(concern({}), {}, false);
  Concern wordy = concern({remedy("drop", 1)});
  wordy.explanation.assign(40'000, 'x');
  for (int count = 0; count < 60; ++count) {
    add(wordy, true);
    must(memory_->audit(count, "decided", 0, "{}"));
  }
  EXPECT_EQ(must(memory_->trim({.episodes = 50, .audit_entries = 7})), 10 + 53);
  must(memory_->trim({.bytes = 1 << 20}));
  const Texts left = must(memory_->episodes_json({0, 200}));
  EXPECT_LT(left.size(), 27U);
  EXPECT_EQ(fields(left.front()).integer("episode"), open);
  EXPECT_EQ(fields(left.back()).integer("episode"), 61);
  must(memory_->trim({.bytes = 1}));
  EXPECT_EQ(must(memory_->next_episode()), 62);
}

TEST_F(Remembering, RecallsLikeEpisodesWithTheSameTargetFirst) {
  add(concern({remedy("here", 1)}), false);
  add(concern({remedy("elsewhere", 1)}, "10.0.0.6"), true);
  Concern other = concern({remedy("unlike", 1)}, "10.0.0.7");
  other.traits = {"udp", "one sender", "large", "slow"};
  add(other, true);
  other = concern({remedy("other kind", 1)});
  other.kind = "syn_flood";
  add(other, true);
  EXPECT_EQ(recalled(concern({})), (Texts{"here-", "elsewhere+"}));
}

TEST_F(Remembering, FeedbackSpeaksBeforeTheOutcome) {
  const int64_t id = add(concern({remedy("drop", 1), remedy("limit", 2)}), true);
  must(memory_->add({id, false, "", "", " our backup"}, 9));
  EXPECT_EQ(recalled(concern({})), (Texts{"drop- our backup", "limit-", "drop+"}));
  EXPECT_EQ(recalled(concern({}, "10.0.0.6")).at(0), "drop-");
  must(memory_->add({id, false, "", "limit"}, 9));
  EXPECT_EQ(recalled(concern({})), (Texts{"limit+", "drop-", "drop+"}));
  EXPECT_TRUE(fails_with(memory_->add({id + 1, true}, 9), "no episode 2"));
  EXPECT_TRUE(fails_with(memory_->add({id, true, "scan"}, 9), "'wrong'"));
}

TEST_F(Remembering, ExportsTextAsTextAndCasesAsJson) {
  Concern odd = concern({remedy("drop", 1)});
  odd.explanation = "'); DROP TABLE episodes; -- \"";
  odd.training_case = "{\"kind\":\"a\"}\n{\"kind\":\"b\"}\n";
  add(odd, false);
  odd.training_case = "{";
  add(odd);
  const Texts lines = must(memory_->episodes_json({}));
  EXPECT_EQ(fields(lines.at(0)).text("explanation"), odd.explanation);
  EXPECT_EQ(fields(lines.at(0)).objects("cases").at(1).text("kind"), "b");
  EXPECT_EQ(fields(lines.at(0)).objects("remedies").at(0).number("predicted_relief"), 0.9);
  EXPECT_TRUE(fields(lines.at(1)).objects("cases").empty());
}

TEST_F(Remembering, AnswersOnlyFromWhatItHolds) {
  const Remedy wide = remedy("drop", 53, "2001:db8:1::/48");
  const int64_t id = add(concern({wide}, "2001:db8:1::/48"), true);
  add(concern({remedy("drop", 1)}));
  live_ = {{{"eth0", "xdp"}, {id_of(wide.steps[0].rule), wide.steps[0].rule, {}, {9, 7}}, id}};
  for (const std::string& question : {std::string("why is 2001:db8:1::9 limited?"),
                                      std::string("Episode 1?"), "and " + live_[0].held.id}) {
    const std::string said = answer(question);
    for (const char* part : {"dropped 7", "It is a flood.", "9,000 packets", "measured 50"}) {
      EXPECT_TRUE(has(said, part)) << said;
    }
    EXPECT_FALSE(has(said, "10.0.0.5")) << said;
  }
  EXPECT_TRUE(has(answer("why is 10.0.0.5:80 limited."), "No rule was placed"));
  EXPECT_EQ(answer("say that 10.0.0.50 was attacked"),
            "No rule is in force for 10.0.0.50.\nMemory holds no episode for 10.0.0.50.");
  EXPECT_FALSE(has(answer("any UDP floods?"), "names no address"));
  EXPECT_TRUE(has(answer("how is the weather?"), "names no address"));
  EXPECT_TRUE(
      fails_with(memory_->answer_json(std::string(1001, 'x'), nullptr).status(), "at most"));
}

TEST_F(Remembering, AnyQuestionOrAllowlistGetsAnAnswerOrAnError) {
  const Texts parts{"from",
                    "to",
                    " ",
                    "\n",
                    "#",
                    "10.0.0.",
                    "5",
                    "/",
                    ":",
                    "::",
                    "'",
                    "\xff",
                    "%",
                    "episode ",
                    "99999999999999999999",
                    std::string(1, '\0')};
  add(concern({remedy("drop", 1)}), true);
  Random random(1);
  for (int round = 0; round < 300; ++round) {
    std::string text = round % 2 == 0 ? "to 10.0.0.5" : "5";
    for (int count = round % 9; count > 0; --count) text += parts[random.between(0, 15)];
    EXPECT_FALSE(answer(text).empty());
    const auto allowlist = parse_allowlist(text);
    EXPECT_TRUE(allowlist.ok() ? !allowlist->destinations.empty() || !allowlist->sources.empty()
                               : has(allowlist.status().message(), "line "));
  }
}

}  // namespace
}  // namespace ganglion::agent::live
