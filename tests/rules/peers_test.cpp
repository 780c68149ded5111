// The back ends that hand rules to another program. All of those run in the test's namespace.

#include <sys/stat.h>

#include "base/random.h"
#include "base/stopwatch.h"
#include "rules/enforce/peer/flowspec.h"
#include "rules/enforce/place.h"
#include "rules/enforce/printed.h"
#include "rules/rule_lab.h"

namespace ganglion::rules {
namespace {

Rule blackhole(const std::string& host) {
  Rule rule = drop("dst host " + host);
  rule.match.headers = Headers::kOuter;
  return rule;
}

bool has(std::string_view text, std::string_view words) {
  return text.find(words) != std::string_view::npos;
}

TEST(FlowSpec, ItsRoutesAgreeWithTheTwinOrTheRuleIsRefused) {
  const std::vector<Frame> traffic = mixed_traffic();
  const Allowlist allowed{{prefix("10.0.3.232"), prefix("2001:db8::3e8/127")},
                          {prefix("10.0.0.2")}};
  size_t expressed = 0;
  for (const Row& row : conformance_rows()) {
    const Rule rule = drop(row.filter);
    if (!beyond_flowspec(rule, Settings()).empty()) continue;
    ++expressed;
    for (const Allowlist& allowlist : {Allowlist(), allowed}) {
      const std::vector<BgpRoute> routes = flowspec_routes(rule, allowlist);
      for (const Frame& frame : traffic) {
        const auto route = std::find_if(routes.begin(), routes.end(),
                                        [&](const BgpRoute& r) { return takes(r.match, frame); });
        const nic::Packet packet = packet_in(frame);
        bool is_dropped = takes(rule.match, frame);
        if (packet.framing.tunnel == nic::Tunnel::kNone) {
          for (const auto& entry : allowlist.sources) is_dropped &= !entry.contains(packet.source);
          for (const auto& entry : allowlist.destinations)
            is_dropped &= !entry.contains(packet.destination);
        }
        // An IPv6 router finds a tunnel behind extension headers, as the matcher's routes cannot.
        if (packet.protocol != packet.next_header && !packet.destination.is_v4()) continue;
        ASSERT_EQ(route != routes.end() && route->bytes_per_second.has_value(), is_dropped)
            << row.filter;
      }
    }
  }
  EXPECT_GE(expressed, 20U);
}

// The parameter is the back end, and for BGP the daemon after an underscore.
class Peer : public RuleLab, public ::testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    RuleLab::SetUp();
    if (!is_ready()) return;
    if (is("script")) {
      settings_.script = folder_.write("notify", R"(#!/bin/sh
cd "${0%/*}/held" || exit
[ -e ../broken ] && { echo 'no route server' >&2; exit 1; }
[ -e ../stuck ] && exec sleep 30
if [ "$4" = ban ]; then { echo "$*"; cat; } >"$1"; else rm -f "$1"; fi
)");
      chmod(settings_.script.c_str(), 0700);
    } else if (is("webhook")) {
      start_receiver();
    } else {
      start_bgp();
    }
    mkdir((folder_.path() + "/held").c_str(), 0700);
  }

  static std::string back_end() { return GetParam().substr(0, GetParam().find('_')); }
  static bool is(std::string_view name) { return has(GetParam(), name); }
  Enforcer open() const { return must(Enforcer::open(back_end(), "uplink", {}, settings_)); }
  static std::string gobgp(const std::string& words) {
    return "gobgp -u 127.0.0.1 -p 50099 " + words;
  }

  // What the far end holds: the router's routes, or the receiver's files.
  std::string far_end() const {
    if (!is("bgp")) return output_of("cat " + folder_.path() + "/held/* 2>/dev/null; true");
    const std::string kind = is("flowspec") ? "-flowspec" : "";
    return output_of(fmt::format("({0}{2}; {1}{2}) | grep '^\\*'; true",
                                 gobgp("global rib -a ipv4"), gobgp("global rib -a ipv6"), kind));
  }
  ::testing::AssertionResult comes_to_hold(const std::vector<std::string>& words) const {
    std::string text;
    for (const Stopwatch waiting; waiting.seconds() < 20; usleep(50'000)) {
      text = far_end();
      const auto is_there = [&](const std::string& word) { return has(text, word); };
      if (words.empty() ? text.empty() : std::all_of(words.begin(), words.end(), is_there)) {
        return ::testing::AssertionSuccess();
      }
    }
    return ::testing::AssertionFailure() << text;
  }

  Settings settings_;

 private:
  void start_receiver() {
    start_daemon("python3 " + folder_.write("receiver.py", R"(
import http.server, json, pathlib, socketserver
home = pathlib.Path(__file__).parent
class Receiver(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        change = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if (home / "stuck").exists():
            return
        self.send_response(503 if (home / "broken").exists() else 204)
        for rule in [] if (home / "broken").exists() else change["placed"]:
            (home / "held" / rule["id"]).write_text(json.dumps([rule, change["allow_from"]]))
        for rule in change["removed"]:
            (home / "held" / rule["id"]).unlink(missing_ok=True)
        self.end_headers()
server = socketserver.TCPServer(("127.0.0.1", 8099), Receiver)
(home / "ready").touch()
server.serve_forever()
)"));
    setenv("no_proxy", "127.0.0.1", 1);
    settings_.webhook = "http://127.0.0.1:8099/rules";
    ASSERT_TRUE(
        test::eventually([&] { return access((folder_.path() + "/ready").c_str(), F_OK) == 0; }));
  }

  // With ExaBGP, gobgpd plays the router that it announces to.
  void start_bgp() {
    std::string config = R"(
global: {config: {as: 65001, router-id: 10.0.0.1, port: 1790}}
neighbors:
- config: {neighbor-address: 127.0.0.2, peer-as: 65001}
  transport: {config: {passive-mode: true}}
  afi-safis:
)";
    for (const char* family : {"ipv4-unicast", "ipv6-unicast", "ipv4-flowspec", "ipv6-flowspec"}) {
      config += fmt::format("  - config: {{afi-safi-name: {}}}\n", family);
    }
    start_daemon("gobgpd --api-hosts 127.0.0.1:50099 --pprof-disable -t yaml -f " +
                 folder_.write("gobgpd.yaml", config));
    const auto neighbour_is = [](const char* state) {
      for (const Stopwatch waiting; waiting.seconds() < 30; usleep(50'000)) {
        if (has(output_of("ss -Htln | grep -q :50099 && " + gobgp("neighbor; true")), state))
          return true;
      }
      return false;
    };
    ASSERT_TRUE(neighbour_is("Active"));
    if (!is("exabgp")) {
      settings_.gobgp = "127.0.0.1:50099";
      return;
    }
    settings_.exabgp = folder_.path() + "/run/ganglion-test";
    shell(fmt::format("mkdir {0}/run && mkfifo {1}.in {1}.out", folder_.path(), settings_.exabgp));
    start_daemon(
        "env exabgp_daemon_user=root exabgp_daemon_drop=false exabgp_api_pipename=ganglion-test "
        "exabgp --root " +
        folder_.path() + " " + folder_.write("exabgp.conf", R"(
neighbor 127.0.0.1 {
  router-id 10.0.0.2; local-address 127.0.0.2; local-as 65001; peer-as 65001; connect 1790;
  family { ipv4 unicast; ipv6 unicast; ipv4 flow; ipv6 flow; }
}
)"));
    ASSERT_TRUE(neighbour_is("Establ"));
  }
};

TEST_P(Peer, GetsRulesThatEndWithNoRestartOrSettings) {
  const std::vector<Rule> rules{blackhole("10.0.0.1"), blackhole("2001:db8::1")};
  const auto held = must(open().install(rules, kLife));
  EXPECT_EQ(held.at(1).rule, rules[1]);
  EXPECT_FALSE(held[1].counters.is_known);
  EXPECT_TRUE(comes_to_hold({"10.0.0.1", "2001:db8::1",
                             is("script")     ? "10.0.0.1 incoming 0 ban"
                             : is("webhook")  ? "expires_at"
                             : is("flowspec") ? "discard"
                                              : "blackhole"}));
  EXPECT_EQ(must(clear_everything()).at(0).ids.size(), 2U);
  EXPECT_TRUE(comes_to_hold({}));

  must(open().install(rules, kLife));
  EXPECT_TRUE(comes_to_hold({"10.0.0.1"}));
  const int kills = std::getenv("GANGLION_FULL") != nullptr ? 100 : 4;
  Random random(9);
  for (int round = 0; round < kills; ++round) {
    const Rule rule = blackhole(fmt::format("10.0.1.{}", round));
    die_during([&] { return open().install({rule}, Seconds(1)).ok(); },
               random.below(is("bgp") ? 200'000 : 15'000));
  }
  die_during([&] { return open().install(rules, Seconds(1)).ok(); });
  EXPECT_TRUE(comes_to_hold({}));
  const std::string reaper = must(run_folder()) + "/reaper";
  EXPECT_TRUE(test::eventually([&] { return !is_claimed(reaper); }));
  EXPECT_EQ(far_end(), "");
}

TEST_P(Peer, NeverTakesMoreThanTheRuleOrHidesAFailure) {
  Enforcer enforcer = open();
  const Rule narrow = drop("dst host 10.0.0.1 and udp src port 53");
  if (is("script") || is("blackhole")) {
    EXPECT_TRUE(fails_with(enforcer.admit(narrow).status(), "anything but the destination"));
    EXPECT_TRUE(fails_with(enforcer.admit(drop("dst host 10.0.0.1")).status(), "spares tunnels"));
    must(enforcer.install({blackhole("10.0.0.1")}, kLife));
    must(enforcer.set_allowlist({{prefix("192.0.2.0/24")}}));
    EXPECT_TRUE(comes_to_hold({}));
    EXPECT_TRUE(fails_with(enforcer.admit(blackhole("10.0.0.1")).status(), "allowlist"));
  } else {
    must(enforcer.install({narrow, drop("dst host 10.0.0.1 and tcp[13] = 2 and ip[2:2] <= 60")},
                          kLife, {{prefix("192.0.2.0/24")}}));
    EXPECT_TRUE(
        is("webhook")
            ? comes_to_hold({"udp src port 53", "192.0.2.0/24"})
            : comes_to_hold({"[source: 192.0.2.0/24][protocol: ==udp][destination-port: >=0&<=2151",
                             "[source-port: ==53]",
                             "[tcp-flags: =S&!FRPAUEC][packet-length: >=0&<=60]"}));
  }
  must(enforcer.clear());
  EXPECT_TRUE(comes_to_hold({}));
  EXPECT_TRUE(fails_with(
      must(Enforcer::open(back_end(), "uplink")).admit(blackhole("::1")).status(), "set"));

  if (is("gobgp")) {
    shell(gobgp(is("flowspec")
                    ? "global rib -a ipv4-flowspec add match destination 10.0.0.1/32 then accept"
                    : "global rib add 10.0.0.1/32 nexthop 192.0.2.9"));
    EXPECT_EQ(enforcer.install({blackhole("10.0.0.1")}, kLife).ok(), is("blackhole"));
    must(enforcer.clear());
    EXPECT_EQ(lines_of(far_end()).size(), 1U);
    EXPECT_FALSE(has(far_end(), kOurBgpTags));
  }
  if (is("bgp")) return;
  const std::string broken = folder_.write("broken", "");
  EXPECT_TRUE(fails_with(enforcer.install({blackhole("10.0.0.1")}, kLife).status(),
                         is("script") ? "no route server" : "503"));
  unlink(broken.c_str());
  const std::string stuck = folder_.write("stuck", "");
  settings_.peer_timeout = Seconds(0.2);
  EXPECT_EQ(open().install({blackhole("10.0.0.1")}, kLife).status().code(), Code::kNetwork);
  unlink(stuck.c_str());
  EXPECT_TRUE(must(enforcer.list()).rules.empty());
}

INSTANTIATE_TEST_SUITE_P(BackEnds, Peer,
                         ::testing::Values("script", "webhook", "flowspec_gobgp", "flowspec_exabgp",
                                           "blackhole_gobgp", "blackhole_exabgp"),
                         [](const auto& instance) { return instance.param; });

}  // namespace
}  // namespace ganglion::rules
