// An inet table for the packets that arrive on an interface, and a netdev table for those that
// leave by it.

#include "rules/enforce/kinds.h"
#include "rules/enforce/nft/table.h"
#include "rules/enforce/nft/tests.h"

namespace ganglion::rules {
namespace {

// What the last packet of a handshake shares with the first.
Match same_connections(Match match) {
  std::erase_if(match.conditions, [](const Condition& c) { return c.field >= Field::kTcpFlags; });
  return match;
}

NftTable::Wording filtering(const HeldRule& held) {
  const Rule& rule = held.rule;
  NftTable::Wording wording{"counter drop\n"};
  std::string tests = network_tests(rule.match);
  if (rule.action == Action::kRateLimit) {
    wording.action =
        fmt::format("counter\nlimit rate over {}/second burst {} packets counter drop\naccept\n",
                    rule.packets_per_second, burst_of(rule));
  } else if (rule.action == Action::kChallenge) {
    wording.action = "counter notrack accept\n";
    tests += " @th,104,8 & 0x17 == 0x02";
    // Only a bare ACK can end a handshake. Connections older than the rule send more than that.
    const std::string last_ack =
        network_tests(same_connections(rule.match)) +
        " @th,104,8 == 0x10 @th,96,8 == 0x50 meta length <= 60 ct state new,invalid";
    wording.lines = {{"handshakes", tests + " ct state untracked", "proxy"},
                     {"handshakes", last_ack, "proxy"}};
  }
  wording.lines.push_back(
      {rule.direction == Direction::kIn ? "ingress" : "egress", tests + link_tests(rule.match)});
  return wording;
}

class Nftables final : public BackEnd {
 public:
  explicit Nftables(const nic::Interface& interface)
      : interface_(interface),
        in_("inet ganglion_" + interface.name, hook("ingress", -500)),
        out_("netdev ganglion_" + interface.name, hook("egress", 400)) {}

  std::string cannot_express(const Rule& rule) override {
    Rule arriving = rule;
    arriving.direction = Direction::kIn;
    for (std::string missing : {beyond_filtering(arriving), beyond_tags(rule.match)}) {
      if (!missing.empty()) return missing;
    }
    const size_t tags = rule.match.framing.vlan_count;
    if (tags > 1) return "more than one VLAN tag";
    if (rule.direction == Direction::kOut) {
      if (tags > 0) return "a VLAN on outgoing packets; name its own interface";
      return rule.action == Action::kChallenge ? "a challenge to outgoing packets" : "";
    }
    if (rule.action != Action::kChallenge) return "";
    if (tags > 0) return "a challenge on a VLAN; name its own interface";
    if (interface_.has_master) return "a challenge on a port of a bridge or bond";
    // A refused transaction is slow, and so is one that is only checked.
    has_synproxy_ =
        has_synproxy_ || run_nft(in_.inside("chain probe { synproxy mss 1400; }"), true).ok();
    return has_synproxy_ ? "" : "a challenge, as the kernel refuses synproxy";
  }

  Result<Holdings> read() override {
    GANGLION_ASSIGN(Holdings held, in_.read());
    GANGLION_ASSIGN(const Holdings leaving, out_.read());
    held.rules.insert(held.rules.end(), leaving.rules.begin(), leaving.rules.end());
    return held;
  }

  Status apply(const Holdings& before, const Change& change) override {
    Change in{change.removed, {}, change.allowlist};
    Change out = in;
    bool needs_proxy = false;
    for (const HeldRule& held : change.placed) {
      (held.rule.direction == Direction::kIn ? in : out).placed.push_back(held);
      needs_proxy |= held.rule.action == Action::kChallenge;
    }
    const Allowlist& allowlist = change.allowlist ? *change.allowlist : before.allowlist;
    std::string commands = in_.creation(allowlist);
    if (needs_proxy && !in_.has_chain("proxy")) commands += new_proxy();
    commands += in_.commands(in, filtering);
    if (out_.exists() || !out.placed.empty()) {
      commands += out_.creation(allowlist) + out_.commands(out, filtering);
    }
    return run_nft(commands).status();
  }

  Status clear() override {
    GANGLION_TRY(out_.clear());
    return in_.clear();
  }

 private:
  std::string hook(std::string_view name, int priority) const {
    return fmt::format("chain {0} {{ type filter hook {0} device \"{1}\" priority {2}; }}", name,
                       interface_.name, priority);
  }

  // It outlives the rules, because the connections that it made need it. It offers no window
  // scaling or timestamps, which would have to equal those of a server that we do not know.
  std::string new_proxy() const {
    return in_.inside(fmt::format(
        "chain proxy {{ jump allowed; synproxy mss {0}; }}\n"
        "chain handshakes {{ }}\n"
        "chain input {{ type filter hook input priority -10; iif {1} jump handshakes; }}\n"
        "chain forward {{ type filter hook forward priority -10; iif {1} jump handshakes; }}",
        std::clamp(interface_.mtu, 576U, 1500U) - 60, interface_.index));
  }

  nic::Interface interface_;
  NftTable in_;
  NftTable out_;
  bool has_synproxy_ = false;
};

}  // namespace

MadeBackEnd nftables_back_end(const nic::Interface& interface, const Settings& /*settings*/) {
  return {std::make_unique<Nftables>(interface)};
}

}  // namespace ganglion::rules
