// OpenFlow in table 0 of the bridge that has the interface as a port. A rule is the flows of one
// priority, with a hard timeout; the first carries the rule's label in a note. To let a packet go
// on, a flow sets a register bit, which none of ours matches, and submits it to table 0 again.
// Another bit is set in the same way on what may be a tunnel, and only outer rules match that.

#include <cmath>
#include <map>

#include "base/process.h"
#include "base/text.h"
#include "rules/enforce/kinds.h"
#include "rules/enforce/printed.h"
#include "rules/normal_form.h"
#include "rules/offload.h"

namespace ganglion::rules {
namespace {

using Texts = std::vector<std::string>;

constexpr uint64_t kCookie = 0x67616e6700010000;  // "gang", the format, and then the priority.
constexpr uint32_t kExemptPriority = 65535;
constexpr uint32_t kLowestPriority = 32769;  // Just above the default.
constexpr size_t kMaxFlowsInRule = 512;
constexpr std::string_view kUnseen = "reg7=0/0x80000000";
constexpr std::string_view kUnseenAndPlain = "reg7=0/0xc0000000";
constexpr std::string_view kAsTunnel = "set_field:0x40000000/0x40000000->reg7,resubmit(,0)";
constexpr std::string_view kGoOn = "set_field:0x80000000/0x80000000->reg7,resubmit(,0)";

// Empty if OpenFlow has no such field.
std::string_view field_name(Field field) {
  constexpr std::array<std::string_view, 12> kNames{"nw_proto",  "nw_frag",   "tp_src", "tp_dst",
                                                    "tcp_flags", "",          "",       "",
                                                    "icmp_type", "icmp_code", "",       "nw_ttl"};
  return kNames[static_cast<size_t>(field)];
}

Texts alternatives(const Condition& condition) {
  const Field field = condition.field;
  if (field == Field::kLaterFragment) {
    return {condition.ranges.front().low == 0 ? "nw_frag=not_later" : "nw_frag=later"};
  }
  const bool takes_mask = field >= Field::kSourcePort && field <= Field::kTcpFlags;
  Texts tests;
  for (const auto [value, mask] : masked_values(condition)) {
    tests.push_back(takes_mask ? fmt::format("{}={:#x}/{:#x}", field_name(field), value, mask)
                               : fmt::format("{}={}", field_name(field), value));
  }
  return tests;
}

std::string address_test(const nic::Prefix& prefix, std::string_view side) {
  return fmt::format("{}_{}={}", prefix.is_v4() ? "nw" : "ipv6", side, prefix.to_string());
}

// One for each flow; none if that would be too many.
Texts flow_matches(const Match& match) {
  const nic::Framing& framing = match.framing;
  std::string shared = fmt::format(
      "{},{},{},{}", match.is_outer() ? kUnseen : kUnseenAndPlain,
      match.destination.is_v4() ? "ip" : "ipv6", address_test(match.destination, "dst"),
      framing.vlan_count == 0 ? "vlan_tci=0/0x1000" : fmt::format("dl_vlan={}", framing.vlans[0]));
  if (match.source_mac) shared += ",dl_src=" + nic::to_string(*match.source_mac);
  if (match.source_net) shared += "," + address_test(*match.source_net, "src");
  std::vector<Texts> choices(match.sources.empty() ? 0 : 1);
  for (const nic::Address source : match.sources) {
    choices[0].push_back(address_test(nic::Prefix(source), "src"));
  }
  bool has_transport = false;
  for (const Condition& condition : match.conditions) {
    choices.push_back(alternatives(condition));
    has_transport |= is_transport(condition.field);
  }
  if (has_transport) shared += ",nw_frag=not_later";
  Texts flows{shared};
  for (const Texts& tests : choices) {
    if (flows.size() * tests.size() > kMaxFlowsInRule) return {};
    Texts longer;
    for (const std::string& flow : flows) {
      for (const std::string& test : tests) longer.push_back(fmt::format("{},{}", flow, test));
    }
    flows = std::move(longer);
  }
  return flows;
}

std::string note_of(std::string_view text) {
  std::string note = "note:";
  for (const char letter : text) note += fmt::format("{:02x}", letter);
  return note;
}

// OVS prints a note as bytes with dots between them, padded with zeros.
std::string text_in_note(std::string_view flow) {
  const std::string_view bytes = value_after(flow, "note:");
  std::string text;
  for (size_t at = 0; at < bytes.size(); at += 3) {
    if (const auto letter = static_cast<char>(number_after(bytes.substr(at, 2), "", 16)))
      text += letter;
  }
  return text;
}

class Ovs final : public BackEnd {
 public:
  Ovs(std::string interface, const Settings& settings)
      : interface_(std::move(interface)), settings_(settings) {}

  Status connect() {
    GANGLION_ASSIGN(const std::string answer,
                    run_tool({"ovs-vsctl", "--timeout=30", "--", "iface-to-br", interface_, "--",
                              "get", "Interface", interface_, "ofport", "--", "--if-exists", "get",
                              "Open_vSwitch", ".", "other_config:vlan-limit"}));
    const auto lines = lines_of(answer);
    port_ = lines.size() < 3 ? 0 : static_cast<uint32_t>(number_after(lines[1], ""));
    if (port_ == 0) return failure(Code::kSystem, "OVS has not opened {}", interface_);
    bridge_ = lines[0];
    reads_one_tag_ = lines[2].empty() || lines[2] == "\"1\"";
    GANGLION_ASSIGN(const std::string mode, control("get-frags"));
    reads_first_fragments_ = trimmed(mode) == "nx-match";
    return {};
  }

  std::string cannot_express(const Rule& rule) override {
    const Match& match = rule.match;
    for (std::string missing : {beyond_filtering(rule), beyond_tags(match)}) {
      if (!missing.empty()) return missing;
    }
    if (rule.action == Action::kChallenge) return "a challenge";
    if (!match.spared_sources.empty()) return "spared sources";
    if (match.framing.vlan_count > 1) return "more than one VLAN tag";
    if (match.framing.vlan_count > 0 && !reads_one_tag_) return "a VLAN unless vlan-limit is 1";
    for (const Condition& condition : match.conditions) {
      if (field_name(condition.field).empty()) return fmt::format("the {}", name(condition.field));
    }
    if (std::string missing = beyond_last_header(match, settings_); !missing.empty())
      return missing;
    if (flow_matches(match).empty()) return fmt::format("this in {} flows", kMaxFlowsInRule);
    if (reads_first_fragments_) return "";
    return fmt::format(
        "a rule while it hides the ports of first fragments; "
        "run 'ovs-ofctl set-frags {} nx-match'",
        bridge_);
  }

  Result<Holdings> read() override {
    GANGLION_ASSIGN(const std::string flows, control("dump-flows", {ours()}));
    Holdings held;
    std::map<uint32_t, HeldRule, std::greater<>> by_priority;
    for (const std::string_view flow : lines_of(flows)) {
      const auto priority = static_cast<uint32_t>(number_after(flow, "priority="));
      if (priority == kExemptPriority) {
        read_exemption(text_in_note(flow), held.allowlist);
      } else if (priority >= kLowestPriority) {
        read_flow(flow, by_priority[priority]);
      }
    }
    GANGLION_ASSIGN(const auto dropped, read_meters());
    priorities_.clear();
    for (auto& [priority, rule] : by_priority) {
      if (rule.id.empty()) rule.id = fmt::format("unlabelled {}", priority);
      const auto meter = dropped.find(priority);
      Counters& counters = rule.counters;
      // A meter's count is newer than its flows'.
      counters.dropped = meter != dropped.end() ? meter->second : counters.packets;
      counters.packets = std::max(counters.packets, counters.dropped);
      priorities_[rule.id] = priority;
      held.rules.push_back(std::move(rule));
    }
    return held;
  }

  Status apply(const Holdings& before, const Change& change) override {
    GANGLION_TRY(remove_idle_meters());
    std::string flows = exemptions(change.allowlist ? *change.allowlist : before.allowlist);
    for (const std::string& id : change.removed)
      flows += deletion(priorities_.extract(id).mapped());
    uint32_t lowest = kExemptPriority;
    for (const auto& [id, priority] : priorities_) lowest = std::min(lowest, priority);
    for (const HeldRule& held : change.placed) {
      if (!priorities_.contains(held.id)) {
        if (lowest == kLowestPriority) return invalid("no priority is left below the newest rule");
        priorities_[held.id] = --lowest;
        if (held.rule.action == Action::kRateLimit) GANGLION_TRY(add_meter(lowest, held.rule));
      }
      flows += rule_flows(priorities_[held.id], held);
    }
    GANGLION_TRY(control("add-flows", {"-", "--bundle"}, flows).status());
    return change.removed.empty() ? Status() : remove_idle_meters();
  }

  Status clear() override {
    GANGLION_TRY(control("del-flows", {ours()}).status());
    priorities_.clear();
    return remove_idle_meters();
  }

 private:
  Result<std::string> control(const std::string& command, Texts arguments = {},
                              std::string_view input = {}) const {
    arguments.insert(arguments.begin(),
                     {"ovs-ofctl", "--timeout=30", "-OOpenFlow13", "--no-names", command, bridge_});
    return run_tool(std::move(arguments), input);
  }

  std::string ours() const {
    return fmt::format("table=0,cookie={:#x}/0xffffffffffff0000,in_port={}", kCookie, port_);
  }
  std::string deletion(uint32_t priority) const {
    return fmt::format("delete table=0,cookie={:#x}/-1,in_port={}\n", kCookie | priority, port_);
  }
  std::string addition(uint32_t priority, std::string_view match, std::string_view actions) const {
    return fmt::format("add table=0,cookie={:#x},priority={},in_port={},{},actions={}\n",
                       kCookie | priority, priority, port_, match, actions);
  }

  std::string exemptions(const Allowlist& allowlist) const {
    std::string flows = deletion(kExemptPriority);
    for (const std::string_view family : {"ip", "ipv6"}) {
      for (const uint32_t protocol : kTunnelProtocols) {
        flows += addition(kExemptPriority,
                          fmt::format("{},{},nw_proto={}", kUnseenAndPlain, family, protocol),
                          kAsTunnel);
      }
      for (const uint32_t port : kTunnelPorts) {
        flows += addition(kExemptPriority,
                          fmt::format("{},{},nw_proto=17,tp_dst={}", kUnseenAndPlain, family, port),
                          kAsTunnel);
      }
    }
    for (const std::string_view side : {"src", "dst"}) {
      for (const nic::Prefix& prefix : side == "src" ? allowlist.sources : allowlist.destinations) {
        flows += addition(
            kExemptPriority,
            fmt::format("{},{},{}", kUnseen, prefix.is_v4() ? "ip" : "ipv6",
                        address_test(prefix, side)),
            fmt::format("{},{}", note_of(fmt::format("{} {}", side, prefix.to_string())), kGoOn));
      }
    }
    return flows;
  }

  static void read_exemption(std::string_view note, Allowlist& allowlist) {
    const auto prefix = nic::Prefix::parse(value_after(note, " "));
    if (!prefix.ok()) return;
    (note.starts_with("src") ? allowlist.sources : allowlist.destinations).push_back(*prefix);
  }

  // Adding a flow that is there already restarts its timeout and keeps its counters.
  std::string rule_flows(uint32_t priority, const HeldRule& held) const {
    std::string flows;
    for (const std::string& match : flow_matches(held.rule.match)) {
      Texts actions;
      if (flows.empty()) actions.push_back(note_of(label_of(held.rule)));
      if (held.rule.action == Action::kRateLimit) {
        actions.insert(actions.begin(), fmt::format("meter:{}", meter_of(priority)));
        actions.emplace_back(kGoOn);
      }
      flows += addition(
          priority, fmt::format("{},hard_timeout={:.0f}", match, std::ceil(held.remaining.count())),
          actions.empty() ? "drop" : joined(actions, ","));
    }
    return flows;
  }

  static void read_flow(std::string_view flow, HeldRule& held) {
    held.counters.packets += number_after(flow, "n_packets=");
    const auto rule = rule_from_label(text_in_note(flow));
    const auto age = parse_duration(value_after(flow, "duration="));
    if (!rule.ok() || !age.ok()) return;
    held.id = id_of(*rule);
    held.rule = *rule;
    held.remaining = std::max(Seconds(number_after(flow, "hard_timeout=")) - *age, Seconds(0));
  }

  // A meter has no cookie, so each port has a stretch of ids that is far from any in common use.
  uint32_t meter_of(uint32_t priority) const {
    return 0x80000000 | port_ << 15 | (kExemptPriority - priority);
  }

  // What each of our meters has dropped, by its rule's priority.
  Result<std::map<uint32_t, uint64_t>> read_meters() const {
    GANGLION_ASSIGN(const std::string statistics, control("meter-stats"));
    std::map<uint32_t, uint64_t> dropped;
    uint64_t offset = UINT64_MAX;
    for (const std::string_view line : lines_of(statistics)) {
      if (line.starts_with("meter:"))
        offset = number_after(line, "meter:") - meter_of(kExemptPriority);
      if (line.starts_with("0:") && offset <= kExemptPriority - kLowestPriority) {
        dropped[kExemptPriority - offset] = number_after(line, "packet_count:");
      }
    }
    return dropped;
  }

  Status add_meter(uint32_t priority, const Rule& rule) const {
    return control("add-meter",
                   {fmt::format("meter={},pktps,burst,stats,band=type=drop,rate={},burst_size={}",
                                meter_of(priority), rule.packets_per_second, burst_of(rule))})
        .status();
  }

  // Meters have no timeout. One that no flow uses does nothing until it is removed here.
  Status remove_idle_meters() const {
    GANGLION_ASSIGN(auto idle, read_meters());
    for (const auto& [id, priority] : priorities_) idle.erase(priority);
    for (const auto& [priority, dropped] : idle) {
      GANGLION_TRY(control("del-meter", {fmt::format("meter={}", meter_of(priority))}).status());
    }
    return {};
  }

  std::string interface_;
  Settings settings_;
  std::string bridge_;
  uint32_t port_ = 0;
  bool reads_one_tag_ = true;
  bool reads_first_fragments_ = false;
  std::map<std::string, uint32_t> priorities_;  // By id, as of the last read().
};

}  // namespace

MadeBackEnd ovs_back_end(const nic::Interface& interface, const Settings& settings) {
  auto ovs = std::make_unique<Ovs>(interface.name, settings);
  GANGLION_TRY(ovs->connect());
  return std::unique_ptr<BackEnd>(std::move(ovs));
}

}  // namespace ganglion::rules
