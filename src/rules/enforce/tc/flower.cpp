// tc flower on the interface's ingress, after every filter of the site's. The allowlist comes
// first. Then what may be a tunnel goes to a chain that repeats only the outer rules. Then each
// rule has priorities of its own, and one action that all its filters share.

#include <net/if.h>

#include <map>
#include <set>

#include "base/process.h"
#include "base/random.h"
#include "rules/enforce/ledger.h"
#include "rules/enforce/printed.h"
#include "rules/enforce/tc/first_fragments.h"
#include "rules/enforce/tc/flower_match.h"
#include "rules/enforce/tc/tree.h"
#include "rules/normal_form.h"
#include "rules/offload.h"

namespace ganglion::rules {
namespace {

constexpr uint32_t kAllowPriority = 50000;  // Above those that tc hands out by itself.
constexpr uint32_t kTunnelPriority = 50004;
constexpr uint32_t kRulePriority = 50010;
constexpr uint32_t kPrioritiesInRule = 3;
constexpr uint32_t kLastFlowerSlot = (65535 - kRulePriority) / kPrioritiesInRule - 1;
constexpr uint32_t kTunnelChain = 26465;
constexpr uint64_t kMaxFiltersInRule = 512;

// One priority has one protocol, so `offset` tells apart those of one purpose.
struct Link {
  uint32_t offset;
  std::string protocol;
  std::string tests;
};

std::vector<Link> links_for(bool v4, bool tagged) {
  const std::string type = v4 ? "ip" : "ipv6";
  if (!tagged) return {{v4 ? 0U : 1U, type, ""}};
  return {{2, "802.1Q", "vlan_ethtype " + type}, {3, "802.1ad", "vlan_ethtype " + type}};
}

std::vector<Link> every_link(bool v4) {
  std::vector<Link> links = links_for(v4, true);
  links.push_back(links_for(v4, false).front());
  return links;
}

class Flower final : public Outlet {
 public:
  Flower(nic::Interface interface, Settings settings, std::string own_qdisc_mark)
      : interface_(std::move(interface)),
        settings_(std::move(settings)),
        own_qdisc_mark_(std::move(own_qdisc_mark)) {}

  // The index, which a new name does not change.
  Result<std::string> target() override { return std::to_string(interface_.index); }

  std::string cannot_express(const Rule& rule) override {
    const Match& match = rule.match;
    if (rule.action == Action::kChallenge) return "a challenge";
    for (std::string missing : {beyond_filtering(rule), beyond_tags(match)}) {
      if (!missing.empty()) return missing;
    }
    if (!match.spared_sources.empty()) return "spared sources";
    if (match.framing.vlan_count > 1) return "more than one VLAN tag";
    for (const Condition& condition : match.conditions) {
      if (!is_flow_key(condition.field)) return fmt::format("the {}", name(condition.field));
    }
    if (flow_entries(match) > kMaxFiltersInRule)
      return fmt::format("this in {} flows", kMaxFiltersInRule);
    return beyond_last_header(match, settings_);
  }

  Status move(const Book& from, const Book& to) override {
    // To undo a move that met another's filters would delete those.
    if (std::exchange(met_anothers_, false) || !find_device(to)) return {};
    std::string removals;
    for (const Booking& entry : from.entries) {
      if (to.find(entry.id) == nullptr) removals += removal(entry);
    }
    std::string additions;
    const std::set<std::string> old_allowed = allow_filters(from);
    const std::set<std::string> allowed = allow_filters(to);
    std::string repeats;  // A crash may have come between the book and these.
    for (const std::string& filter : allowed) {
      (old_allowed.contains(filter) ? repeats : additions) += "filter add " + filter + "\n";
    }
    try_tc(repeats);
    if (from.entries.empty() && !to.entries.empty()) {
      GANGLION_TRY(prepare_device());
      additions += tunnel_filters();
    }
    for (const Booking& entry : to.entries) {
      if (entry.slot > kLastFlowerSlot) return invalid("no priority is left below the newest rule");
      if (from.find(entry.id) == nullptr) additions += rule_filters(entry);
    }
    for (const std::string& filter : old_allowed) {
      if (!allowed.contains(filter))
        removals += "filter del " + filter.substr(0, filter.find(" flower") + 7) + "\n";
    }
    GANGLION_TRY(run_tc(additions));
    try_tc(removals);
    return to.entries.empty() && !from.entries.empty() ? leave_device() : Status();
  }

  Status inspect(const Book& book, std::vector<HeldRule>& rules) override {
    std::string text;
    if (find_device(book)) {
      GANGLION_ASSIGN(text, run_tool({"tc", "-s", "filter", "show", "dev", device_, "ingress"}));
    }
    std::map<uint64_t, Counters> by_slot;
    Counters* counters = nullptr;
    for (const std::string_view line : lines_of(text)) {
      if (line.starts_with("filter ")) {
        const uint64_t priority = number_after(line, "pref ");
        const bool is_rules =
            priority >= kRulePriority && line.find(" handle ") != std::string_view::npos;
        counters = is_rules ? &by_slot[(priority - kRulePriority) / kPrioritiesInRule] : nullptr;
      } else if (counters != nullptr && line.starts_with("in_hw")) {
        counters->in_hardware = true;
      } else if (counters != nullptr && line.find(" pkt (dropped ") != std::string_view::npos) {
        counters->packets = number_after(line, "bytes ");
        counters->dropped = number_after(line, "(dropped ");
      }
    }
    for (size_t index = 0; index < rules.size(); ++index) {
      const auto found = by_slot.find(book.entries[index].slot);
      if (found == by_slot.end()) {
        rules[index].remaining = {};
        continue;
      }
      Counters& read = rules[index].counters = found->second;
      // A card reports only what matched.
      if (rules[index].rule.action == Action::kDrop) read.dropped = read.packets;
    }
    return {};
  }

 private:
  bool find_device(const Book& book) {
    std::array<char, IF_NAMESIZE> name{};
    index_ = static_cast<uint32_t>(number_after(book.target, ""));
    device_ = if_indextoname(index_, name.data()) != nullptr ? name.data() : "";
    return is_plain_name(device_);
  }

  std::string at(uint32_t priority, uint32_t chain = 0) const {
    return fmt::format("dev {} ingress chain {} pref {}", device_, chain, priority);
  }
  std::string flower(const Link& link, const std::string& first = "") const {
    const std::string_view where = settings_.offload == "require" ? "skip_sw "
                                   : settings_.offload == "off"   ? "skip_hw "
                                                                  : "";
    return fmt::format("flower {}{}{}", where, first, link.tests);
  }

  Status prepare_device() {
    GANGLION_ASSIGN(const QueueTree tree, QueueTree::read(static_cast<int>(index_)));
    if (tree.find_qdisc(0xffff0000) == nullptr) {
      GANGLION_TRY(replace_file(own_qdisc_mark_, ""));
      return run_tc(fmt::format("qdisc add dev {} clsact\n", device_));
    }
    GANGLION_ASSIGN(const std::string text,
                    run_tool({"tc", "filter", "show", "dev", device_, "ingress"}));
    for (const std::string_view line : lines_of(text)) {
      if (line.starts_with("filter ") && number_after(line, "pref ") >= kAllowPriority) {
        met_anothers_ = true;
        return failure(Code::kMismatch, "{} has another's filter at a priority above {}", device_,
                       kAllowPriority - 1);
      }
    }
    return {};
  }

  // The qdisc goes only if we made it, and nobody has come to use it since.
  Status leave_device() const {
    std::string lines;
    for (uint32_t priority = kTunnelPriority; priority < kTunnelPriority + 5; ++priority) {
      lines += fmt::format("filter del {}\n", at(priority));
    }
    try_tc(lines);
    if (access(own_qdisc_mark_.c_str(), F_OK) != 0) return {};
    GANGLION_ASSIGN(
        const std::string left,
        run_tool(
            {"tc", "-batch", "-"},
            fmt::format("filter show dev {0} ingress\nfilter show dev {0} egress\n", device_)));
    if (left.empty()) try_tc(fmt::format("qdisc del dev {} clsact\n", device_));
    unlink(own_qdisc_mark_.c_str());
    return {};
  }

  // Each has a handle that follows from its prefix, by which it can be deleted alone.
  std::set<std::string> allow_filters(const Book& book) const {
    std::set<std::string> filters;
    if (book.entries.empty()) return filters;
    for (const bool is_source : {true, false}) {
      for (const nic::Prefix& prefix :
           is_source ? book.allowlist.sources : book.allowlist.destinations) {
        const uint64_t hash =
            mix64(mix64(prefix.first().high + prefix.bits()) + prefix.first().low);
        for (const Link& link : every_link(prefix.is_v4())) {
          filters.insert(fmt::format("{} protocol {} handle {} {}{} action pass",
                                     at(kAllowPriority + link.offset), link.protocol,
                                     (hash >> 35) * 4 + (is_source ? 1 : 2), flower(link),
                                     prefix_test(is_source ? "src_ip" : "dst_ip", prefix)));
        }
      }
    }
    return filters;
  }

  std::string tunnel_filters() const {
    const std::string action = fmt::format("action goto chain {}\n", kTunnelChain);
    std::string lines;
    Match ports{.destination = nic::Prefix(nic::Address::v4(0), nic::Prefix::kV4Offset),
                .conditions = {{Field::kProtocol, {{nic::protocol::kUdp, nic::protocol::kUdp}}},
                               {Field::kDestinationPort}}};
    for (const uint32_t port : kTunnelPorts) ports.conditions.back().ranges.push_back({port, port});
    for (const bool v4 : {true, false}) {
      for (const Link& link : every_link(v4)) {
        const std::string start =
            fmt::format("filter add {} protocol {} {}", at(kTunnelPriority + link.offset),
                        link.protocol, flower(link));
        for (const uint32_t number : kTunnelProtocols)
          lines += fmt::format("{} ip_proto {:x} {}", start, number, action);
        for (const uint32_t port : kTunnelPorts)
          lines += fmt::format("{} ip_proto udp dst_port {} {}", start, port, action);
      }
    }
    return lines + fmt::format("filter add {} protocol all bpf skip_hw bytecode '{}' {}",
                               at(kTunnelPriority + 4), first_fragment_bytecode(ports, true),
                               action);
  }

  static std::vector<uint32_t> chains_of(const Booking& entry) {
    return entry.rule.match.is_outer() ? std::vector{0U, kTunnelChain} : std::vector{0U};
  }

  std::string rule_filters(const Booking& entry) const {
    const Rule& rule = entry.rule;
    const Match& match = rule.match;
    const uint64_t number = 0x40000000 | mix64(number_after(entry.id, "", 16) + index_) >> 34;
    const std::string action =
        rule.action == Action::kDrop
            ? fmt::format("action drop index {}\n", number)
            : fmt::format(
                  "action police pkts_rate {} pkts_burst {} conform-exceed drop/ok index {}\n",
                  rule.packets_per_second, burst_of(rule), number);
    const uint32_t first = kRulePriority + entry.slot * kPrioritiesInRule;
    const bool is_tagged = match.framing.vlan_count > 0;
    const std::string vlan = is_tagged ? fmt::format("vlan_id {} ", match.framing.vlans[0]) : "";
    std::string lines;
    for (const uint32_t chain : chains_of(entry)) {
      for (const Link& link : links_for(match.destination.is_v4(), is_tagged)) {
        for (const std::string& tests : flower_matches(match)) {
          lines +=
              fmt::format("filter add {} protocol {} {}{} {}", at(first + link.offset % 2, chain),
                          link.protocol, flower(link, vlan), tests, action);
        }
      }
      if (!match.destination.is_v4() || !tests_transport(match)) continue;
      lines += fmt::format("filter add {} protocol all bpf skip_hw bytecode '{}' {}",
                           at(first + 2, chain), first_fragment_bytecode(match), action);
    }
    return lines;
  }

  std::string removal(const Booking& entry) const {
    std::string lines;
    for (const uint32_t chain : chains_of(entry)) {
      for (uint32_t offset = 0; offset < kPrioritiesInRule; ++offset) {
        lines += fmt::format("filter del {}\n",
                             at(kRulePriority + entry.slot * kPrioritiesInRule + offset, chain));
      }
    }
    return lines;
  }

  nic::Interface interface_;
  Settings settings_;
  std::string own_qdisc_mark_;  // A file that is there while the clsact qdisc is ours.
  std::string device_;
  uint32_t index_ = 0;
  bool met_anothers_ = false;
};

}  // namespace

MadeBackEnd flower_back_end(const nic::Interface& interface, const Settings& settings) {
  GANGLION_ASSIGN(const Place place, Place::of("tc", interface.name));
  return with_ledger("tc", interface,
                     std::make_unique<Flower>(interface, settings, place.file(".clsact")));
}

}  // namespace ganglion::rules
