#include "cli/program.h"
#include "models/json.h"
#include "packets/lab.h"
#include "support/helpers.h"

namespace ganglion::test {
namespace {

using Words = std::vector<std::string>;

class RulesCommand : public Lab {
 protected:
  static Words on_cable(const std::string& verb, const Words& more = {}) {
    Words words{"rules", verb, "--backend", "nftables", "--interface", "in"};
    words.insert(words.end(), more.begin(), more.end());
    return words;
  }

  static models::Json answer(Words words, const std::string& input = "/dev/null") {
    words.emplace_back("--json");
    const Ran ran = ganglion(words, input);
    EXPECT_EQ(ran.exit_code, 0) << ran.error;
    return must(models::Json::parse(ran.out));
  }
};

TEST_F(RulesCommand, AddsListsRemovesAndClears) {
  add_cable("out", "in");
  const std::string filter = "dst host 2001:db8::1 and udp src port 161";
  answer(on_cable("add", {"--filter", filter, "--expires", "10m", "--action", "rate_limit", "--pps",
                          "50", "--allow-from", "10.1.0.0/16", "--allow-to", "2001:db8::9"}));
  answer(on_cable("add",
                  {"--filter", "dst net 10.0.0.0/20", "--expires", "1h", "--widest-ipv4", "20"}));
  const models::Json listed = answer(on_cable("list"));
  const models::Json rule = listed["rules"].elements().at(0);
  EXPECT_EQ(rule["filter"].text(), filter);
  EXPECT_EQ(rule["action"].text(), "rate_limit");
  EXPECT_EQ(rule["pps"].count(), 50U);
  EXPECT_EQ(rule["dropped"].count(), 0U);
  EXPECT_NEAR(rule["expires_in_seconds"].number().value_or(0), 600, 60);
  EXPECT_EQ(listed["allow_to"].elements().at(0).text(), "2001:db8::9");
  expect_has(ganglion(on_cable("list")).out, "Allowed from: 10.1.0.0/16");

  answer(on_cable("remove", {rule["id"].text(), "--allow-from", "10.1.0.0/16"}));
  EXPECT_TRUE(answer(on_cable("list"))["allow_from"].elements().empty());
  EXPECT_EQ(answer(on_cable("clear"))["removed"].elements().size(), 1U);
  EXPECT_EQ(ganglion(on_cable("list")).out, "No rules.\n");
}

TEST_F(RulesCommand, NamesWhatIsWrong) {
  add_cable("out", "in");
  const TempDir dir;
  const std::string host = "dst host 10.0.0.1";
  expect_refused(on_cable("add", {"--filter", host}), "needs --expires");
  expect_refused(on_cable("add", {"--filter", host, "--expires", "13h"}), "12 hours");
  expect_refused(on_cable("add", {"--filter", host, "--expires", "9", "--pps", "5"}),
                 "only a rate");
  expect_refused(on_cable("add", {"--filter", host, "--expires", "9", "--action", "ban"}), "'ban'");
  expect_refused(on_cable("add", {"--filter", "port 53", "--expires", "9"}), "'port 53'");
  expect_refused(on_cable("add", {"--allow-to", "::1", "--expires", "9"}), "lasts until");
  expect_refused(on_cable("add", {"--analysis", dir.write("a", "{}"), "--expires", "9"}),
                 "is not what");
  expect_refused(on_cable("add"), "give --filter");
  expect_refused(on_cable("remove", {"abc"}), "no rule abc");
  expect_refused({"rules", "list", "--backend", "pf", "--interface", "in"}, "nftables, ovs, xdp");
  expect_refused({"rules", "list", "--backend", "xdp", "--interface", "gone0"}, "gone0");
  shell("test -z \"$(nft list ruleset)\"");
}

TEST_F(RulesCommand, InstallsWhatAnalyzeChose) {
  add_cable("out", "in");
  const TempDir dir;
  const std::string capture = dir.path() + "/flood.pcap";
  ASSERT_EQ(ganglion({"demo", "--no-model", "--save", capture}).exit_code, 0);
  const std::string report =
      dir.write("report", ganglion({"analyze", capture, "--no-model", "--json"}).out);
  const Words chosen = analyze({capture, "--no-model"}).at(0).filters;
  ASSERT_FALSE(chosen.empty());
  Words installed;
  const models::Json added =
      answer(on_cable("add", {"--analysis", "-", "--expires", "1m"}), report);
  for (const models::Json& rule : added["rules"].elements())
    installed.push_back(rule["filter"].text());
  EXPECT_EQ(installed, chosen);
}

TEST_F(RulesCommand, TheBenchmarkChecksAndTimesEachCase) {
  const auto cases = answer({"bench", "xdp", "--rounds", "1"})["cases"].elements();
  ASSERT_FALSE(cases.empty());
  for (const models::Json& c : cases) EXPECT_GT(c["ganglion_ns"]["median"].number().value_or(0), 0);
}

}  // namespace
}  // namespace ganglion::test
