// Priorities and shaping. Our own htb hangs below the site's leaf class, which so goes on setting
// the total rate, and has a class for each rule. nftables picks the packets and names their class.
//
// A leaf that has a qdisc of the site's has no room for ours. Then we add a stand-in with the same
// parent and rates, and a last filter that sends it the default class's packets.

#include <linux/pkt_sched.h>

#include "base/process.h"
#include "rules/enforce/kinds.h"
#include "rules/enforce/nft/table.h"
#include "rules/enforce/nft/tests.h"
#include "rules/enforce/tc/tree.h"

namespace ganglion::rules {
namespace {

constexpr uint32_t kOurHtb = kOurQdiscNumber << 16;
constexpr uint32_t kTopClass = kOurHtb | 1;
constexpr uint32_t kRestClass = kOurHtb | 2;
constexpr uint32_t kFirstRuleClass = 0x10;
constexpr uint32_t kStandInFilter = 65377;
constexpr std::string_view kNoCeiling = "ceil 100gbit cburst 16m";
constexpr std::string_view kNoRate = "rate 100gbit burst 16m";

// Where our htb goes.
struct Perch {
  uint32_t parent = TC_H_ROOT;
  const HtbClass* stands_in_for = nullptr;
  const Qdisc* queue = nullptr;  // The site's, which ours for the rest copies.
};

uint32_t stand_in_beside(uint32_t handle) { return TC_H_MAJ(handle) | kOurQdiscNumber; }

NftTable::Wording queueing(const Rule& rule, uint32_t slot, bool is_ethernet) {
  std::string action = fmt::format("counter meta priority set {}", tc_handle(kOurHtb | slot));
  if (rule.dscp) {
    action +=
        fmt::format(" {} dscp set {}", rule.match.destination.is_v4() ? "ip" : "ip6", *rule.dscp);
  }
  const std::string tests = network_tests(rule.match) + (is_ethernet ? link_tests(rule.match) : "");
  return {action + " accept\n", {{"egress", tests}}, slot};
}

class Queueing final : public BackEnd {
 public:
  Queueing(const nic::Interface& interface, const Settings& settings)
      : interface_(interface),
        dev_("dev " + interface.name),
        named_class_(settings.bottleneck_class),
        table_("netdev ganglion-qdisc_" + interface.name,
               fmt::format("chain egress {{ type filter hook egress device \"{}\" priority 500; }}",
                           interface.name)) {}

  std::string cannot_express(const Rule& rule) override {
    if (rule.action != Action::kPrioritize && rule.bits_per_second == 0) {
      return "anything but a priority or a rate in bits";
    }
    if (rule.direction == Direction::kIn) return "a queue for arriving packets";
    if (std::string missing = beyond_tags(rule.match); !missing.empty()) return missing;
    if (rule.match.framing.vlan_count > 0) return "a VLAN; name its own interface";
    if (rule.match.source_mac && !interface_.is_ethernet) return "a MAC address on this link";
    const Result<QueueTree> tree = QueueTree::read(interface_.index);
    if (!tree.ok()) return "a rule: " + tree.status().message();
    const Result<Perch> perch = find_perch(*tree);
    if (!perch.ok()) return perch.status().message();
    if (perch->parent == TC_H_ROOT && rule.action == Action::kPrioritize && !rule.dscp) {
      return fmt::format("a priority, as {} has no htb at which packets wait", interface_.name);
    }
    return "";
  }

  Result<Holdings> read() override {
    GANGLION_ASSIGN(Holdings held, table_.read());
    GANGLION_ASSIGN(tree_, QueueTree::read(interface_.index));
    for (HeldRule& rule : held.rules) {
      const HtbClass* queue = tree_.find_class(kOurHtb | table_.slot_of(rule.id));
      // The site may have rebuilt its tree, and ours with it.
      if (queue == nullptr) rule.remaining = {};
      if (queue != nullptr) rule.counters.dropped = queue->drops;
    }
    return held;
  }

  Status apply(const Holdings& before, const Change& change) override {
    std::set<uint32_t> old_slots;
    for (const HeldRule& held : before.rules) old_slots.insert(table_.slot_of(held.id));
    std::set<uint32_t> slots = old_slots;
    std::map<std::string, uint32_t> fresh;
    std::string classes;
    uint32_t slot = kFirstRuleClass;
    for (const HeldRule& held : change.placed) {
      if (table_.holds(held.id)) continue;
      while (slots.contains(slot) || tree_.find_class(kOurHtb | slot) != nullptr) ++slot;
      slots.insert(fresh[held.id] = slot);
      classes += rule_class(kOurHtb | slot, held.rule);
    }
    for (const std::string& id : change.removed) slots.erase(table_.slot_of(id));

    Status status = change.placed.empty() ? Status() : build(classes);
    if (status.ok()) {
      status = table_.apply(before, change, [&](const HeldRule& held) {
        return queueing(held.rule, fresh.at(held.id), interface_.is_ethernet);
      });
    }
    const Status pruned = prune(status.ok() ? slots : old_slots);
    return status.ok() ? pruned : status;
  }

  Status clear() override {
    GANGLION_TRY(table_.clear());
    return prune({});
  }

 private:
  const HtbClass* bottleneck(const QueueTree& tree, const Qdisc& root) const {
    const HtbClass* best = nullptr;
    for (const HtbClass& entry : tree.classes) {
      if (!entry.is_leaf || TC_H_MAJ(entry.handle) != root.handle || is_our_class(entry.handle))
        continue;
      if (!named_class_.empty() && tc_handle(entry.handle) != named_class_) continue;
      const auto rank = [&](const HtbClass& c) {
        return std::pair(c.bytes, c.handle == root.default_class);
      };
      if (best == nullptr || rank(entry) > rank(*best)) best = &entry;
    }
    return best;
  }

  // A failure's message is fit for cannot_express().
  Result<Perch> find_perch(const QueueTree& tree) const {
    const Qdisc* root = tree.qdisc_under(TC_H_ROOT);
    const Qdisc* ours = tree.find_qdisc(kOurHtb);
    if (ours != nullptr && !is_our_class(ours->parent)) return Perch{ours->parent};
    if (root == nullptr || (root->handle == 0 && root->kind != "mq")) return Perch{};
    if (root->kind != "htb") return invalid("a queue below {}, which is not htb", root->kind);
    const bool has_stand_in = tree.find_class(stand_in_beside(root->handle)) != nullptr;
    const HtbClass* leaf =
        has_stand_in ? tree.find_class(root->default_class) : bottleneck(tree, *root);
    if (leaf == nullptr) return invalid("a queue, as the htb has no leaf class {}", named_class_);
    if (leaf->leaf_qdisc == 0 && !has_stand_in) return Perch{leaf->handle};

    const std::string name = tc_handle(leaf->handle);
    const Qdisc* queue = tree.qdisc_under(leaf->handle);
    const Perch perch{stand_in_beside(root->handle), leaf, queue};
    if (has_stand_in) return perch;
    constexpr std::array<std::string_view, 6> kCopied{"pfifo",    "bfifo", "pfifo_head_drop",
                                                      "fq_codel", "fq",    "sfq"};
    if (queue == nullptr || std::count(kCopied.begin(), kCopied.end(), queue->kind) == 0) {
      return invalid("a queue in class {}, whose qdisc it cannot copy", name);
    }
    GANGLION_ASSIGN(const std::string filters,
                    run_tool({"tc", "filter", "show", "dev", interface_.name}));
    if (leaf->handle != root->default_class ||
        filters.find("id " + name + " ") != std::string::npos ||
        filters.find(fmt::format("pref {} ", kStandInFilter)) != std::string::npos) {
      return invalid("a queue in class {}, which has both a qdisc and filters of its own", name);
    }
    return perch;
  }

  std::string class_line(uint32_t parent, uint32_t handle, std::string_view parameters) const {
    return fmt::format("class replace {} parent {} classid {} htb {}\n", dev_, tc_handle(parent),
                       tc_handle(handle), parameters);
  }

  std::string our_class(uint32_t handle, std::string_view rate, std::string_view ceiling,
                        int priority) const {
    return class_line(
        handle == kTopClass ? kOurHtb : kTopClass, handle,
        fmt::format("{} {} prio {} quantum {}", rate, ceiling, priority, frame_size()));
  }

  uint32_t frame_size() const { return std::max(interface_.mtu, 1500U) + 14; }

  std::string rule_class(uint32_t handle, const Rule& rule) const {
    const double bytes_per_second = static_cast<double>(rule.bits_per_second) / 8;
    const auto bytes_in = [&](Seconds time, double frames) {
      return std::max(bytes_per_second * time.count(), frames * frame_size());
    };
    const auto limit = [&](std::string_view word, std::string_view burst_word, double burst) {
      return fmt::format("{} {}bit {} {:.0f}", word, rule.bits_per_second, burst_word, burst);
    };
    const std::string queue = fmt::format("qdisc add {} parent {} ", dev_, tc_handle(handle));
    if (rule.action == Action::kPrioritize) {
      const std::string rate = rule.bits_per_second == 0
                                   ? std::string(kNoRate)
                                   : limit("rate", "burst", bytes_in(kShapedQueue, 10));
      return our_class(handle, rate, kNoCeiling, 0) + queue + "pfifo limit 1000\n";
    }
    const double burst = bytes_in(Seconds(0.002), 2);
    return our_class(handle, limit("rate", "burst", burst), limit("ceil", "cburst", burst), 1) +
           queue + fmt::format("bfifo limit {:.0f}\n", bytes_in(kShapedQueue, 10));
  }

  // Adds whatever is missing, so it also finishes the work of a process that died. A stand-in gets
  // the rates that the site's class has now.
  Status build(const std::string& classes) const {
    GANGLION_ASSIGN(const Perch perch, find_perch(tree_));
    const uint32_t site = TC_H_MAJ(perch.parent);
    std::string lines;
    if (const HtbClass* leaf = perch.stands_in_for) {
      lines += class_line(leaf->parent == TC_H_ROOT ? site : leaf->parent, perch.parent,
                          leaf->parameters);
    }
    if (tree_.find_qdisc(kOurHtb) == nullptr) {
      lines += fmt::format("qdisc add {} {} handle {} htb default 2\n", dev_,
                           perch.parent == TC_H_ROOT ? "root" : "parent " + tc_handle(perch.parent),
                           tc_handle(kOurHtb));
    }
    if (tree_.find_class(kRestClass) == nullptr) {
      lines += our_class(kTopClass, kNoRate, kNoCeiling, 1) +
               our_class(kRestClass, kNoRate, kNoCeiling, 1);
    }
    if (perch.queue != nullptr && tree_.qdisc_under(kRestClass) == nullptr) {
      lines += fmt::format(
          "qdisc add {} parent {} {}{}\n", dev_, tc_handle(kRestClass), perch.queue->kind,
          perch.queue->limit == 0 ? "" : fmt::format(" limit {}", perch.queue->limit));
    }
    lines += classes;
    if (perch.stands_in_for != nullptr) {
      GANGLION_ASSIGN(const std::string filters,
                      run_tool({"tc", "filter", "show", "dev", interface_.name}));
      if (filters.find("id " + tc_handle(perch.parent)) == std::string::npos) {
        lines += fmt::format(
            "filter add {} parent {} pref {} protocol all u32 match u32 0 0 flowid {}\n", dev_,
            tc_handle(site), kStandInFilter, tc_handle(perch.parent));
      }
    }
    return run_tc(lines);
  }

  // Deletes the classes that no rule needs, and all else of ours if that is every one.
  Status prune(const std::set<uint32_t>& slots) const {
    GANGLION_ASSIGN(const QueueTree tree, QueueTree::read(interface_.index));
    std::string lines;
    for (const HtbClass& entry : tree.classes) {
      const uint32_t minor = TC_H_MIN(entry.handle);
      const bool is_rules = TC_H_MAJ(entry.handle) == kOurHtb && minor >= kFirstRuleClass;
      const bool is_stand_in = TC_H_MAJ(entry.handle) != kOurHtb && minor == kOurQdiscNumber;
      if (slots.empty() && is_stand_in) {
        try_tc(fmt::format("filter del {} parent {} pref {}\n", dev_,
                           tc_handle(TC_H_MAJ(entry.handle)), kStandInFilter));
      }
      if (slots.empty() ? is_stand_in : is_rules && !slots.contains(minor)) {
        lines += fmt::format("class del {} classid {}\n", dev_, tc_handle(entry.handle));
      }
    }
    const Qdisc* ours = tree.find_qdisc(kOurHtb);
    if (slots.empty() && ours != nullptr && !is_our_class(ours->parent)) {
      lines += fmt::format("qdisc del {} {} handle {}\n", dev_,
                           ours->parent == TC_H_ROOT ? "root" : "parent " + tc_handle(ours->parent),
                           tc_handle(kOurHtb));
    }
    return run_tc(lines);
  }

  nic::Interface interface_;
  std::string dev_;
  std::string named_class_;
  NftTable table_;
  QueueTree tree_;  // From the last read().
};

}  // namespace

MadeBackEnd qdisc_back_end(const nic::Interface& interface, const Settings& settings) {
  return {std::make_unique<Queueing>(interface, settings)};
}

}  // namespace ganglion::rules
