// One inet table for each interface. A rule is a line in the ingress chain, a chain that holds its
// action and label, and a set whose only element times out: the line matches while that is there.

#include <nftables/libnftables.h>

#include <map>

#include "base/process.h"
#include "base/text.h"
#include "rules/enforce/back_end.h"
#include "rules/enforce/printed.h"
#include "rules/normal_form.h"

namespace ganglion::rules {
namespace {

constexpr std::string_view kMark = "comment \"ganglion rules, format 1\"";
constexpr size_t kIdLength = 16;
constexpr size_t kCommentLength = 120;
constexpr std::string_view kIsSyn = "@th,104,8 & 0x17 == 0x02";

Result<std::string> run(const std::string& commands, bool only_check = false) {
  const std::unique_ptr<nft_ctx, void (*)(nft_ctx*)> context(nft_ctx_new(NFT_CTX_DEFAULT),
                                                             nft_ctx_free);
  if (!context || nft_ctx_buffer_output(context.get()) != 0 ||
      nft_ctx_buffer_error(context.get()) != 0) {
    return failure(Code::kSystem, "cannot start libnftables");
  }
  nft_ctx_output_set_flags(context.get(), NFT_CTX_OUTPUT_HANDLE);
  nft_ctx_set_dry_run(context.get(), only_check);
  if (nft_run_cmd_from_buffer(context.get(), commands.c_str()) == 0) {
    return std::string(nft_ctx_get_output_buffer(context.get()));
  }
  std::string error(trimmed(nft_ctx_get_error_buffer(context.get())));
  error = error.substr(0, error.find('\n', error.find('\n') + 1)).substr(0, 300);
  std::replace(error.begin(), error.end(), '\n', ' ');
  return failure(Code::kSystem, "nftables refused: {}", error);
}

std::string_view family_of(const Match& match) { return match.destination.is_v4() ? "ip" : "ip6"; }

std::string_view operand_of(Field field, bool v4) {
  // Offsets where nft's names bring types or hidden tests of their own.
  constexpr std::array<std::string_view, 12> kIpv4{
      "ip protocol", "",           "th sport", "th dport", "@th,104,8", "@th,96,8",
      "@th,160,32",  "@th,112,16", "@th,0,8",  "@th,8,8",  "ip length", "ip ttl"};
  if (!v4 && field == Field::kProtocol) return "ip6 nexthdr";
  if (!v4 && field == Field::kLength) return "ip6 length";
  if (!v4 && field == Field::kTtl) return "ip6 hoplimit";
  return kIpv4[static_cast<size_t>(field)];
}

// The span of the ranges, less each gap.
std::string condition_test(Condition condition, bool v4) {
  std::vector<Range>& ranges = condition.ranges;
  if (condition.field == Field::kLaterFragment) {
    return fmt::format(" ip frag-off & 0x1fff {} 0", ranges.front().low == 0 ? "==" : "!=");
  }
  for (Range& range : ranges) {
    if (condition.field == Field::kTcpHeaderLength) range = {range.low * 4, range.high * 4 + 15};
    if (condition.field == Field::kLength && !v4) range = {range.low - 40, range.high - 40};
  }
  const auto test = [&](std::string_view relation, uint32_t low, uint32_t high) {
    return fmt::format(" {} {} {}{}", operand_of(condition.field, v4), relation, low,
                       low == high ? "" : fmt::format("-{}", high));
  };
  std::string text = test("==", ranges.front().low, ranges.back().high);
  for (size_t index = 1; index < ranges.size(); ++index) {
    text += test("!=", ranges[index - 1].high + 1, ranges[index].low - 1);
  }
  return text;
}

std::string source_test(const Match& match, std::string_view relation,
                        const std::vector<nic::Address>& addresses) {
  if (addresses.empty()) return "";
  std::vector<std::string> texts;
  texts.reserve(addresses.size());
  for (const nic::Address address : addresses) texts.push_back(address.to_string());
  return fmt::format(" {} saddr {} {{ {} }}", family_of(match), relation, joined(texts, ", "));
}

std::string network_tests(const Match& match) {
  const bool v4 = match.destination.is_v4();
  std::string text = fmt::format("{} daddr {}", family_of(match), match.destination.to_string()) +
                     source_test(match, "==", match.sources) +
                     source_test(match, "!=", match.spared_sources);
  bool has_transport = false;
  for (const Condition& condition : match.conditions) {
    text += condition_test(condition, v4);
    has_transport |= is_transport(condition.field);
  }
  // Older kernels read a later fragment's data as its transport header.
  return v4 && has_transport ? text + " ip frag-off & 0x1fff == 0" : text;
}

std::string link_tests(const Match& match) {
  const int type = match.destination.is_v4() ? 0x0800 : 0x86dd;
  std::string text = match.framing.vlan_count == 0
                         ? fmt::format(" @ll,96,16 == {:#x}", type)
                         : fmt::format(" @ll,96,16 != {:#x} @ll,112,16 & 0xfff == {}", type,
                                       match.framing.vlans[0]);
  if (match.source_mac) {
    std::string digits = nic::to_string(*match.source_mac);
    std::erase(digits, ':');
    text += " @ll,48,48 == 0x" + digits;
  }
  return text;
}

// What the last packet of a handshake shares with the first.
Match same_connections(Match match) {
  std::erase_if(match.conditions, [](const Condition& c) { return c.field >= Field::kTcpFlags; });
  return match;
}

// What `list table` prints, read back.
struct Listing {
  struct Entry {
    std::string label;
    Seconds remaining{};
    std::vector<uint64_t> counts;
    std::vector<std::string> lines;  // Each is "CHAIN handle N".
  };

  explicit Listing(std::string_view text) {
    std::string block;
    for (const std::string_view line : lines_of(text)) {
      if (line.starts_with("set ") || line.starts_with("chain ")) {
        block = value_after(line, " ");
      } else if (block.starts_with("allow_")) {
        read_prefixes(line,
                      block.starts_with("allow_from") ? allowlist.sources : allowlist.destinations);
      } else if (block.starts_with("live_")) {
        read_time(line, entries[block.substr(5)]);
      } else if (block.starts_with("rule_")) {
        read_action(line, entries[block.substr(5)]);
      } else if (const std::string id(value_after(line, "@live_")); id.size() == kIdLength) {
        entries[id].lines.push_back(
            fmt::format("{} handle {}", block, value_after(line, "# handle ")));
        if (block == "ingress") order.push_back(id);
      }
      has_proxy |= block == "proxy";
    }
  }

  static void read_prefixes(std::string_view line, std::vector<nic::Prefix>& prefixes) {
    while (!line.empty()) {
      const std::string_view word = line.substr(0, line.find_first_of(", "));
      if (const auto prefix = nic::Prefix::parse(word); prefix.ok()) prefixes.push_back(*prefix);
      line.remove_prefix(std::min(word.size() + 1, line.size()));
    }
  }

  static void read_time(std::string_view line, Entry& entry) {
    const auto left = parse_duration(value_after(line, "expires "));
    if (left.ok()) entry.remaining = *left;
  }

  static void read_action(std::string_view line, Entry& entry) {
    entry.label += value_after(line, "comment \"", "\"");
    if (line.find("counter ") != std::string_view::npos) {
      entry.counts.push_back(number_after(line, "counter packets "));
    }
  }

  std::map<std::string, Entry> entries;
  std::vector<std::string> order;
  Allowlist allowlist;
  bool has_proxy = false;
};

class Nftables final : public BackEnd {
 public:
  explicit Nftables(const nic::Interface& interface)
      : interface_(interface), table_("inet ganglion_" + interface.name) {}

  std::string cannot_express(const Rule& rule) override {
    if (rule.match.framing.vlan_count > 1) return "more than one VLAN tag";
    if (rule.action != Action::kChallenge) return "";
    if (rule.match.framing.vlan_count > 0) return "a challenge on a VLAN; name its own interface";
    if (interface_.has_master) return "a challenge on a port of a bridge or bond";
    if (!run("add table " + table_ + "\n" + in_table("chain probe { synproxy mss 1400; }"), true)
             .ok()) {
      return "a challenge, as the kernel refuses synproxy";
    }
    return "";
  }

  Result<Holdings> read() override {
    GANGLION_ASSIGN(const std::string text, table_text());
    listing_ = text.empty() ? std::nullopt : std::optional(Listing(text));
    Holdings held;
    if (!listing_) return held;
    held.allowlist = listing_->allowlist;
    for (const std::string& id : listing_->order) {
      const Listing::Entry& entry = listing_->entries[id];
      const Result<Rule> rule = rule_from_label(entry.label);
      if (!rule.ok() || entry.counts.empty()) continue;
      held.rules.push_back(
          {id, *rule, entry.remaining, {entry.counts.front(), entry.counts.back()}});
    }
    // What someone has taken apart by hand no longer acts, and is swept like a lapsed rule.
    for (const auto& [id, entry] : listing_->entries) {
      if (held.find(id) == nullptr) held.rules.push_back({id});
    }
    return held;
  }

  Status apply(const Holdings& before, const Change& change) override {
    std::string commands = listing_ ? "" : new_table();
    if (change.allowlist) {
      commands += allow("from", change.allowlist->sources);
      commands += allow("to", change.allowlist->destinations);
    }
    for (const std::string& id : change.removed) commands += removal(id);
    bool has_proxy = listing_ && listing_->has_proxy;
    for (const HeldRule& held : change.placed) {
      if (held.rule.action == Action::kChallenge && !std::exchange(has_proxy, true)) {
        commands += new_proxy();
      }
      commands += before.find(held.id) != nullptr
                      ? fmt::format("flush set {} live_{}\n", table_, held.id)
                      : new_rule(held.id, held.rule);
      commands += fmt::format("add element {} live_{} {{ {} timeout {:.0f}ms }}\n", table_, held.id,
                              held.rule.match.destination.is_v4() ? "ipv4" : "ipv6",
                              held.remaining.count() * 1000);
    }
    return run(commands).status();
  }

  Status clear() override {
    GANGLION_ASSIGN(const std::string text, table_text());
    return text.empty() ? Status() : run("delete table " + table_).status();
  }

 private:
  // Empty if there is no table.
  Result<std::string> table_text() const {
    GANGLION_ASSIGN(const std::string tables, run("list tables inet"));
    if (tables.find("table " + table_ + "\n") == std::string::npos &&
        tables.find("table " + table_ + " ") == std::string::npos) {
      return std::string();
    }
    GANGLION_ASSIGN(std::string text, run("list table " + table_));
    if (text.find(kMark) == std::string::npos) {
      return failure(Code::kMismatch, "the table '{}' was not made by this Ganglion", table_);
    }
    return text;
  }

  std::string in_table(const std::string& content) const {
    return fmt::format("table {} {{\n{}\n}}\n", table_, content);
  }

  std::string new_table() const {
    std::string sets;
    std::string exempt;
    for (const std::string_view side : {"from", "to"}) {
      for (const std::string_view family : {"ip", "ip6"}) {
        sets += fmt::format("set allow_{}_{} {{ type {}_addr; flags interval; }}\n", side, family,
                            family == "ip" ? "ipv4" : "ipv6");
        exempt += fmt::format("{0} {1}addr @allow_{2}_{0} accept\n", family,
                              side == "from" ? "s" : "d", side);
      }
    }
    for (const uint32_t number : kTunnelProtocols) {
      exempt += fmt::format("meta l4proto {} accept\n", number);
    }
    for (const uint32_t port : kTunnelPorts) exempt += fmt::format("udp dport {} accept\n", port);
    return in_table(
        fmt::format("{}\n{}chain exempt {{\n{}}}\n"
                    "chain ingress {{ type filter hook ingress device \"{}\" priority -500; }}",
                    kMark, sets, exempt, interface_.name));
  }

  // It outlives the rules, because the connections that it made need it. It offers no window
  // scaling or timestamps, which would have to equal those of a server that we do not know.
  std::string new_proxy() const {
    return in_table(fmt::format(
        "chain proxy {{ jump exempt; synproxy mss {0}; }}\n"
        "chain handshakes {{ }}\n"
        "chain input {{ type filter hook input priority -10; iif {1} jump handshakes; }}\n"
        "chain forward {{ type filter hook forward priority -10; iif {1} jump handshakes; }}",
        std::clamp(interface_.mtu, 576U, 1500U) - 60, interface_.index));
  }

  std::string allow(std::string_view side, const std::vector<nic::Prefix>& prefixes) const {
    std::string commands;
    for (const bool v4 : {true, false}) {
      const std::string set = fmt::format("{} allow_{}_{}", table_, side, v4 ? "ip" : "ip6");
      std::vector<std::string> texts;
      for (const nic::Prefix& prefix : prefixes) {
        if (prefix.is_v4() == v4) texts.push_back(prefix.to_string());
      }
      if (listing_) commands += "flush set " + set + "\n";
      if (!texts.empty()) commands += "add element " + set + " { " + joined(texts, ", ") + " }\n";
    }
    return commands;
  }

  static std::string action_of(const Rule& rule) {
    if (rule.action == Action::kDrop) return "counter drop\n";
    if (rule.action == Action::kChallenge) return "counter notrack accept\n";
    return fmt::format("counter\nlimit rate over {}/second burst {} packets counter drop\naccept\n",
                       rule.packets_per_second, burst_of(rule));
  }

  std::string new_rule(const std::string& id, const Rule& rule) const {
    std::string chain = "jump exempt\n" + action_of(rule);
    const std::string label = label_of(rule);
    for (size_t at = 0; at < label.size(); at += kCommentLength) {
      chain += fmt::format("continue comment \"{}\"\n", label.substr(at, kCommentLength));
    }
    std::string commands = in_table(fmt::format(
        "set live_{0} {{ type nf_proto; flags timeout; }}\nchain rule_{0} {{\n{1}}}", id, chain));
    const auto add_line = [&](std::string_view to, const std::string& tests,
                              const std::string& target) {
      commands += fmt::format("add rule {} {} {} meta nfproto @live_{} jump {}\n", table_, to,
                              tests, id, target);
    };
    std::string tests = network_tests(rule.match);
    if (rule.action == Action::kChallenge) {
      tests += fmt::format(" {}", kIsSyn);
      add_line("handshakes", tests + " ct state untracked", "proxy");
      // Only a bare ACK can end a handshake. Connections older than the rule send more than that.
      add_line("handshakes",
               network_tests(same_connections(rule.match)) +
                   " @th,104,8 == 0x10 @th,96,8 == 0x50 meta length <= 60 ct state new,invalid",
               "proxy");
    }
    add_line("ingress", tests + link_tests(rule.match), "rule_" + id);
    return commands;
  }

  std::string removal(const std::string& id) {
    std::string commands;
    for (const std::string& line : listing_->entries[id].lines) {
      commands += fmt::format("delete rule {} {}\n", table_, line);
    }
    // Adding what may be there already makes deleting it safe.
    return commands + fmt::format(
                          "add chain {0} rule_{1}\ndelete chain {0} rule_{1}\n"
                          "add set {0} live_{1} {{ type nf_proto; flags timeout; }}\n"
                          "delete set {0} live_{1}\n",
                          table_, id);
  }

  nic::Interface interface_;
  std::string table_;
  std::optional<Listing> listing_;  // From the last read(); empty if there was no table.
};

}  // namespace

Result<std::unique_ptr<BackEnd>> nftables_back_end(const nic::Interface& interface) {
  return std::unique_ptr<BackEnd>(std::make_unique<Nftables>(interface));
}

}  // namespace ganglion::rules
