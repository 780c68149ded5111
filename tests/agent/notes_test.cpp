#include "agent/fixtures.h"
#include "agent/notes/relevance.h"

namespace ganglion::agent {
namespace {

using test::fails_with;
using test::must;

// An NTP flood on 203.0.113.10, port 4000, from 198.51.100.0/24, at noon UTC on Thursday
// 2026-01-01.
class Notes : public HandWritten {
 protected:
  void SetUp() override {
    steady(0, 0.1, 5000, [&] {
      nic::Packet p = reflected(123);
      p.source = nic::Address::v4(0xc6336400 + random_.below(256));
      return p;
    });
    incident_ = only_incident();
  }

  std::string wording(const std::string& text) {
    const std::vector<Note> notes = must(parse_notes(text));
    const auto found =
        relevance(notes.at(0), incident_, std::vector<std::string>{"NTP amplification"});
    return found ? (found->in_doubt ? "doubt: " : "") + found->wording : "";
  }

  void expect_relevant(bool relevant, std::initializer_list<const char*> texts) {
    for (const char* text : texts) EXPECT_EQ(!wording(text).empty(), relevant) << text;
  }

  Incident incident_;
};

TEST_F(Notes, AddressesBecomeWords) {
  EXPECT_EQ(wording("203.0.113.10 takes bursts."), "this host takes bursts.");
  EXPECT_EQ(wording("(203.0.113.0/24): fine"), "(this host): fine");
  EXPECT_EQ(wording("from 198.51.100.0/24 to 203.0.113.10:4000"),
            "from this sender to this host:4000");
  EXPECT_EQ(wording("10.0.0.1, 203.0.113.10"), "another host, this host");
}

TEST_F(Notes, ApplyOnlyToTheirAddresses) {
  expect_relevant(true, {"all is fine", "203.0.113.x ok", "203.0.113.5-20 ok",
                         "203.0.113.1-203.0.113.99 ok", "host:203.0.113.10 ok",
                         "198.51.100.0/24 is our lab", "all but fine, except 10.0.0.1"});
  expect_relevant(false,
                  {"203.0.113.1 ok", "203.0.113.100 ok", "2001:db8::/32 ok",
                   "from 192.0.2.1 to 203.0.113.10 ok", "198.51.100.0/24 may send to 10.0.0.1",
                   "198.51.100.7 is our clock", "203.0.113.0/24 except 203.0.113.10 ok",
                   "fine everywhere except 203.0.113.10", "bursts from 203.0.113.10 are fine"});
}

TEST_F(Notes, OneNoteMaySpeakOfTwoHosts) {
  expect_relevant(true, {"203.0.113.10 is a honeypot, but floods on 10.0.0.1 are real",
                         "198.51.100.0/24 sends bursts to 203.0.113.10"});
  expect_relevant(false, {"10.0.0.1 sends bursts to 203.0.113.10"});
  EXPECT_EQ(wording("10.0.0.1 is ours. Bursts to 203.0.113.10 are fine"),
            "doubt: another host is ours. Bursts to this host are fine");
}

TEST(NotesOnTheLink, ReachBothWaysOfAnArpSpoofAndDhcpBroadcasts) {
  for (uint64_t seed = 1; seed <= 6; ++seed) {
    for (const auto& [kind, text] :
         {std::pair{Diagnosis::kArpSpoofing, "203.0.113.10 fails over by ARP"},
          {Diagnosis::kDhcpFlood, "203.0.113.0/24 hands out DHCP leases"}}) {
      const Incident incident =
          incidents_in(generate_scenario({kind, seed, {}, false}).merged()).at(0);
      const std::vector<Note> notes = must(parse_notes(text));
      const auto found = relevance(notes.at(0), incident, {});
      EXPECT_TRUE(found && !found->in_doubt) << text << seed;
    }
  }
}

TEST(NotesFile, SaysWhatItResolved) {
  const Note note =
      must(parse_notes("10.0.5.x and 10.0.6.3-9 on weekends 2-4am UTC until 2027-01-31")).at(0);
  EXPECT_EQ(note.mentions.at(0).to_string(), "10.0.5.0/24");
  EXPECT_EQ(note.mentions.at(1).to_string(), "10.0.6.3-10.0.6.9");
  EXPECT_EQ(note.schedule.to_string(), "02:00-04:00, Sat Sun, until 2027-01-31 (UTC)");
  EXPECT_FALSE(note.schedule.has_ended_by(1'801'439'999));
  EXPECT_TRUE(note.schedule.has_ended_by(1'801'440'000));
}

TEST_F(Notes, ApplyOnlyToTheirPorts) {
  expect_relevant(true, {"port 123 ok", "ports 53, 80 and 4000 ok", "udp/123 ok",
                         "ports 3000-5000 ok", "Shop on port 443; NTP is fine"});
  expect_relevant(false, {"port 53 ok", "161/udp ok", "203.0.113.10:80 ok", "NTP to port 9 is fine",
                          "NTP is fine. Port 9 only"});
}

TEST_F(Notes, ApplyOnlyAtTheirTimes) {
  expect_relevant(true, {"11:00-13:00 UTC", "between 9am and 5 pm UTC", "9-5pm UTC",
                         "outside 02:00\u201304:00 UTC", "22:00 to 12:30 UTC", "on Thursdays UTC",
                         "Mon-Fri UTC", "until 2026-01-01 UTC", "2020-05-05: noted", "until Monday",
                         "day and night", "during business hours UTC",
                         "from 2025-12-01 to 2026-02-01", "2-4 servers"});
  expect_relevant(false,
                  {"02:00-04:00 UTC", "2-4pm UTC", "at night UTC", "outside office hours UTC",
                   "at weekends", "every Sunday", "Sat-Tue", "until 2025-12-30", "from 2026-03-01",
                   "on 2026-01-05", "after 18:00 UTC", "at 3am UTC"});
}

TEST_F(Notes, ANameWithoutAnAddressIsInDoubt) {
  EXPECT_EQ(wording("web01 takes bursts"), "doubt: web01 takes bursts");
  EXPECT_EQ(wording("web01 203.0.113.10"), "web01 this host");
}

TEST(NotesFile, TakesWhatEditorsSave) {
  const std::vector<Note> notes =
      must(parse_notes("\xef\xbb\xbf# comment\r\n\r\n  first \r\nsecond\rthird"));
  ASSERT_EQ(notes.size(), 3U);
  EXPECT_EQ(notes[0].text, "first");
  EXPECT_EQ(notes[0].line, 3U);
  EXPECT_EQ(notes[2].line, 5U);
}

TEST(NotesFile, RefusesWhatItWouldMisread) {
  EXPECT_TRUE(fails_with(parse_notes("ok\n10.0.0.256 is fine").status(), "line 2: '10.0.0.256'"));
  EXPECT_TRUE(fails_with(parse_notes("10.0.0.0/40 is fine").status(), "not an address"));
  EXPECT_TRUE(fails_with(parse_notes("host10.0.0.1 is fine").status(), "not an address"));
  EXPECT_TRUE(fails_with(parse_notes("until 2026-02-30").status(), "not a date"));
  EXPECT_TRUE(fails_with(parse_notes(std::string("a\0b\0", 4)).status(), "UTF-8"));
  EXPECT_TRUE(fails_with(parse_notes(std::string(kMaxNoteBytes + 1, 'a')).status(), "limit"));
}

TEST_F(Notes, AnyTextParsesOrNamesItsLine) {
  for (int round = 0; round < 3000; ++round) {
    std::string text = "n";
    for (uint32_t parts = random_.below(10); parts > 0; --parts) {
      text += random_.pick<std::string_view>({" ", " ", "203.0.113.10", "::", "/", "-", "\u2013",
                                              ":", ".", "24", "pm", "port ", "\xff", ".*", "Mon",
                                              "2026-01-01", "except "});
    }
    const auto notes = parse_notes(text);
    if (!notes.ok()) {
      EXPECT_TRUE(fails_with(notes.status(), "line 1"));
    } else if (const auto found = relevance(notes->at(0), incident_, {})) {
      EXPECT_LE(found->wording.size(), 4 * text.size());
    }
  }
}

}  // namespace
}  // namespace ganglion::agent
