#include "rules/enforce/nft/table.h"

#include <nftables/libnftables.h>

#include "base/text.h"
#include "rules/enforce/printed.h"

namespace ganglion::rules {
namespace {

constexpr std::string_view kMark = "comment \"ganglion rules, format 1\"";
constexpr size_t kIdLength = 16;
constexpr size_t kCommentLength = 120;

void read_prefixes(std::string_view line, std::vector<nic::Prefix>& prefixes) {
  while (!line.empty()) {
    const std::string_view word = line.substr(0, line.find_first_of(", "));
    if (const auto prefix = nic::Prefix::parse(word); prefix.ok()) prefixes.push_back(*prefix);
    line.remove_prefix(std::min(word.size() + 1, line.size()));
  }
}

void read_counter(std::string_view line, std::optional<Counters>& counters) {
  if (line.find("counter packets ") == std::string_view::npos) return;
  const uint64_t packets = number_after(line, "counter packets ");
  if (!counters) counters = Counters{.packets = packets, .bytes = number_after(line, " bytes ")};
  // A challenge stops every packet that it counts.
  if (line.find(" drop") != std::string_view::npos ||
      line.find(" notrack") != std::string_view::npos) {
    counters->dropped = packets;
  }
}

// Each with its family in front.
Result<std::vector<std::string>> table_names() {
  GANGLION_ASSIGN(const std::string text, run_nft("list tables"));
  std::vector<std::string> names;
  for (const std::string_view line : lines_of(text)) {
    names.emplace_back(trimmed(value_after(line, "table ", "#{")));
  }
  return names;
}

std::string numbers_set(std::string_view name, std::string_view type,
                        const std::array<uint32_t, 3>& numbers) {
  return fmt::format("set {} {{ type {}; elements = {{ {}, {}, {} }}; }}\n", name, type, numbers[0],
                     numbers[1], numbers[2]);
}

}  // namespace

Result<std::string> run_nft(const std::string& commands, bool only_check) {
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

Status delete_all_rule_tables() {
  GANGLION_ASSIGN(const std::vector<std::string> names, table_names());
  for (const std::string& name : names) {
    if (name.find(" ganglion") == std::string::npos) continue;
    Status cleared = NftTable(name, "").clear();
    if (!cleared.ok() && cleared.code() != Code::kMismatch) return cleared;
  }
  return {};
}

Result<std::string> NftTable::listing() const {
  GANGLION_ASSIGN(const std::vector<std::string> names, table_names());
  if (std::count(names.begin(), names.end(), name_) == 0) return std::string();
  GANGLION_ASSIGN(std::string text, run_nft("list table " + name_));
  if (text.find(kMark) == std::string::npos) {
    return failure(Code::kMismatch, "the table '{}' was not made by this Ganglion", name_);
  }
  return text;
}

std::vector<std::string> NftTable::read_listing(std::string_view text, Allowlist& allowlist) {
  std::vector<std::string> order;
  std::set<std::string> ordered;
  std::string block;
  for (const std::string_view line : lines_of(text)) {
    if (line.starts_with("set ") || line.starts_with("chain ")) {
      block = value_after(line, " ");
      if (line.starts_with("chain ")) chains_.insert(block);
    } else if (block.starts_with("allow_")) {
      read_prefixes(line,
                    block.starts_with("allow_from") ? allowlist.sources : allowlist.destinations);
    } else if (block.starts_with("live_")) {
      Entry& entry = entries_[block.substr(5)];
      const auto left = parse_duration(value_after(line, "expires "));
      if (left.ok()) entry.remaining = *left;
    } else if (block.starts_with("rule_")) {
      Entry& entry = entries_[block.substr(5)];
      const std::string_view comment = value_after(line, "comment \"", "\"");
      if (comment.starts_with("slot=")) {
        entry.slot = static_cast<uint32_t>(number_after(comment, "slot="));
      } else {
        entry.label += comment;
      }
      read_counter(line, entry.counters);
    } else if (const std::string id(value_after(line, "@live_")); id.size() == kIdLength) {
      entries_[id].lines.push_back(
          fmt::format("{} handle {}", block, value_after(line, "# handle ")));
      if (line.find("jump rule_") != std::string_view::npos && ordered.insert(id).second) {
        order.push_back(id);
      }
    }
  }
  return order;
}

Result<Holdings> NftTable::read() {
  GANGLION_ASSIGN(const std::string text, listing());
  exists_ = !text.empty();
  entries_.clear();
  chains_.clear();
  Holdings held;
  for (const std::string& id : read_listing(text, held.allowlist)) {
    const Entry& entry = entries_[id];
    const Result<Rule> rule = rule_from_label(entry.label);
    if (rule.ok() && entry.counters)
      held.rules.push_back({id, *rule, entry.remaining, *entry.counters});
  }
  // What someone has taken apart by hand no longer acts, and is swept like a lapsed rule.
  for (const auto& [id, entry] : entries_) {
    if (held.find(id) == nullptr) held.rules.push_back({id});
  }
  return held;
}

Status NftTable::clear() {
  GANGLION_ASSIGN(const std::string text, listing());
  return text.empty() ? Status() : run_nft("delete table " + name_).status();
}

std::string NftTable::inside(const std::string& content) const {
  return fmt::format("table {} {{\n{}\n}}\n", name_, content);
}

std::string NftTable::live_set() const {
  return fmt::format("{{ type {}; flags timeout; }}", is_netdev() ? "ether_type" : "nf_proto");
}

std::string NftTable::creation(const Allowlist& allowlist) const {
  // An earlier version's table lacks this chain and the tunnels' sets.
  if (has_chain("allowed")) return "";
  std::string sets;
  std::string allowed;
  for (const std::string_view side : {"from", "to"}) {
    for (const std::string_view family : {"ip", "ip6"}) {
      sets += fmt::format("set allow_{}_{} {{ type {}_addr; flags interval; }}\n", side, family,
                          family == "ip" ? "ipv4" : "ipv6");
      allowed += fmt::format("{0} {1}addr @allow_{2}_{0} accept\n", family,
                             side == "from" ? "s" : "d", side);
    }
  }
  const std::string newer = numbers_set("tunnel_protocols", "inet_proto", kTunnelProtocols) +
                            numbers_set("tunnel_ports", "inet_service", kTunnelPorts) +
                            fmt::format("chain allowed {{\n{}}}\n", allowed);
  if (exists_) return inside(newer);
  return inside(fmt::format("{}\n{}{}{}", kMark, sets, newer, hooks_)) + allow(allowlist);
}

std::string NftTable::allow(const Allowlist& allowlist) const {
  std::string commands;
  for (const std::string_view side : {"from", "to"}) {
    for (const bool v4 : {true, false}) {
      const std::string set = fmt::format("{} allow_{}_{}", name_, side, v4 ? "ip" : "ip6");
      std::vector<std::string> texts;
      for (const nic::Prefix& prefix :
           side == "from" ? allowlist.sources : allowlist.destinations) {
        if (prefix.is_v4() == v4) texts.push_back(prefix.to_string());
      }
      if (exists_) commands += "flush set " + set + "\n";
      if (!texts.empty()) commands += "add element " + set + " { " + joined(texts, ", ") + " }\n";
    }
  }
  return commands;
}

std::string NftTable::new_rule(const HeldRule& held, const Wording& wording) const {
  std::string chain;
  if (!held.rule.match.is_outer()) {
    chain = "meta l4proto @tunnel_protocols return\nudp dport @tunnel_ports return\n";
  }
  // The allowlist guards against harm, and a priority does none.
  if (held.rule.action != Action::kPrioritize) chain += "jump allowed\n";
  chain += wording.action;
  if (wording.slot != 0) chain += fmt::format("continue comment \"slot={}\"\n", wording.slot);
  const std::string label = label_of(held.rule);
  for (size_t at = 0; at < label.size(); at += kCommentLength) {
    chain += fmt::format("continue comment \"{}\"\n", label.substr(at, kCommentLength));
  }
  std::string commands =
      inside(fmt::format("set live_{0} {1}\nchain rule_{0} {{\n{2}}}", held.id, live_set(), chain));
  for (const Line& line : wording.lines) {
    commands += fmt::format("add rule {} {} {} meta {} @live_{} jump {}\n", name_, line.chain,
                            line.tests, is_netdev() ? "protocol" : "nfproto", held.id,
                            line.target.empty() ? "rule_" + held.id : line.target);
  }
  return commands;
}

std::string NftTable::removal(const std::string& id) const {
  std::string commands;
  for (const std::string& line : entries_.at(id).lines) {
    commands += fmt::format("delete rule {} {}\n", name_, line);
  }
  // Adding what may be there already makes deleting it safe.
  return commands + fmt::format(
                        "add chain {0} rule_{1}\ndelete chain {0} rule_{1}\n"
                        "add set {0} live_{1} {2}\ndelete set {0} live_{1}\n",
                        name_, id, live_set());
}

std::string NftTable::commands(const Change& change,
                               const std::function<Wording(const HeldRule&)>& word) const {
  std::string commands = exists_ && change.allowlist ? allow(*change.allowlist) : "";
  for (const std::string& id : change.removed) {
    if (holds(id)) commands += removal(id);
  }
  for (const HeldRule& held : change.placed) {
    commands += holds(held.id) ? fmt::format("flush set {} live_{}\n", name_, held.id)
                               : new_rule(held, word(held));
    const bool v4 = held.rule.match.destination.is_v4();
    const std::string_view family = is_netdev() ? (v4 ? "ip" : "ip6") : (v4 ? "ipv4" : "ipv6");
    commands += fmt::format("add element {} live_{} {{ {} timeout {:.0f}ms }}\n", name_, held.id,
                            family, held.remaining.count() * 1000);
  }
  return commands;
}

Status NftTable::apply(const Holdings& before, const Change& change,
                       const std::function<Wording(const HeldRule&)>& word) {
  const Allowlist& allowlist = change.allowlist ? *change.allowlist : before.allowlist;
  if (change.placed.empty() && change.removed.size() == before.rules.size() &&
      allowlist == Allowlist()) {
    return exists_ ? run_nft("delete table " + name_).status() : Status();
  }
  const std::string all = creation(allowlist) + commands(change, word);
  return all.empty() ? Status() : run_nft(all).status();
}

}  // namespace ganglion::rules
