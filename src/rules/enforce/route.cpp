// Policy routes. nftables picks a rule's packets and writes its slot into their mark, and an entry
// of `ip rule` sends that mark to a table with one route. If the next hop's link goes down, the
// kernel deletes the route, and the packets take their old way.

#include <linux/fib_rules.h>
#include <linux/rtnetlink.h>
#include <net/if.h>

#include "base/process.h"
#include "nic/device/netlink.h"
#include "rules/enforce/kinds.h"
#include "rules/enforce/nft/table.h"
#include "rules/enforce/nft/tests.h"

namespace ganglion::rules {
namespace {

constexpr uint32_t kLastRouteSlot = 0xff;

// One of our entries in `ip rule`. Its table's number holds the interface's and the slot.
struct Policy {
  uint32_t table = 0;
  bool v4 = false;

  uint32_t slot() const { return table & kLastRouteSlot; }
  uint32_t interface() const { return table >> 8 & 0xffff; }
  Status ip(std::vector<std::string> arguments) const {
    arguments.insert(arguments.begin(), {"ip", v4 ? "-4" : "-6"});
    arguments.insert(arguments.end(), {"table", std::to_string(table)});
    return run_tool(std::move(arguments)).status();
  }
};

Result<std::vector<Policy>> read_policies() {
  GANGLION_ASSIGN(nic::Netlink netlink, nic::Netlink::open(NETLINK_ROUTE));
  std::vector<Policy> policies;
  const fib_rule_hdr request{};
  GANGLION_TRY(netlink.ask({RTM_GETRULE, true, nic::bytes_of(request)}, [&](nic::Bytes reply) {
    Policy policy{0, nic::leading<fib_rule_hdr>(reply).family == AF_INET};
    nic::for_each_attribute(nic::after(reply, sizeof request), [&](int type, nic::Bytes value) {
      if (type == FRA_TABLE) policy.table = nic::leading<uint32_t>(value);
    });
    if (is_our_route_table(policy.table)) policies.push_back(policy);
  }));
  return policies;
}

class Routing final : public BackEnd {
 public:
  Routing(const nic::Interface& interface, const Settings& settings)
      : index_(static_cast<uint32_t>(interface.index)),
        priority_(settings.route_priority),
        shift_(static_cast<int>(settings.route_mark_shift)),
        // After destination NAT, so that rules are about the address that is routed.
        table_("inet ganglion-route_" + interface.name,
               "chain prerouting { type filter hook prerouting priority -50; }\n"
               "chain output { type route hook output priority -50; }") {}

  std::string cannot_express(const Rule& rule) override {
    if (rule.action != Action::kReroute) return "anything but a reroute";
    if (std::string missing = beyond_tags(rule.match); !missing.empty()) return missing;
    if (rule.match.framing.vlan_count > 0) return "a VLAN; name its own interface";
    if (rule.match.source_mac) return "a MAC address";
    if (index_ > UINT16_MAX) return "a rule on an interface whose index is above 65535";
    if (!rule.next_interface.empty()) {
      const Result<nic::Interface> next = nic::find_interface(rule.next_interface);
      return next.ok() && next->is_up
                 ? ""
                 : fmt::format("a way by {}, which is not up", rule.next_interface);
    }
    const std::string hop = rule.next_hop.value_or(nic::Address()).to_string();
    const Result<std::string> way = run_tool({"ip", "route", "get", hop});
    if (way.ok() && way->starts_with(hop + " ") && way->find(" via ") == std::string::npos)
      return "";
    return fmt::format("a way by {}, which is not a neighbour on any link", hop);
  }

  Result<Holdings> read() override {
    GANGLION_ASSIGN(Holdings held, table_.read());
    GANGLION_ASSIGN(policies_, read_policies());
    for (HeldRule& rule : held.rules) {
      const uint32_t table = table_of(table_.slot_of(rule.id));
      const auto leads_there = [&](const Policy& policy) { return policy.table == table; };
      if (std::none_of(policies_.begin(), policies_.end(), leads_there)) rule.remaining = {};
    }
    return held;
  }

  Status apply(const Holdings& before, const Change& change) override {
    std::map<std::string, uint32_t> old_slots;
    for (const HeldRule& held : before.rules) old_slots[held.id] = table_.slot_of(held.id);
    std::map<std::string, uint32_t> slots = old_slots;
    Status status;
    for (const HeldRule& held : change.placed) {
      if (status.ok()) status = lay(held.rule, slots[held.id]);
    }
    if (status.ok()) {
      status = table_.apply(before, change, [&](const HeldRule& held) {
        return marking(held.rule, slots.at(held.id));
      });
    }
    for (const std::string& id : change.removed) slots.erase(id);
    const Status pruned = prune(status.ok() ? slots : old_slots);
    return status.ok() ? pruned : status;
  }

  Status clear() override {
    GANGLION_TRY(table_.clear());
    return prune({});
  }

 private:
  uint32_t table_of(uint32_t slot) const { return kOurRouteTables | index_ << 8 | slot; }
  uint32_t mask() const { return kLastRouteSlot << shift_; }

  // A packet whose mark already has some of our bits is someone else's, or another rule's.
  NftTable::Wording marking(const Rule& rule, uint32_t slot) const {
    const std::string tests =
        fmt::format("{} meta mark & {:#x} == 0", network_tests(rule.match), mask());
    NftTable::Wording wording{
        fmt::format("counter meta mark set meta mark | {:#x} accept\n", slot << shift_), {}, slot};
    if (rule.direction == Direction::kIn) {
      wording.lines = {{"prerouting", fmt::format("iif {} {}", index_, tests)}};
    } else {
      wording.lines = {{"prerouting", fmt::format("{} fib daddr oif {}", tests, index_)},
                       {"output", fmt::format("oif {} {}", index_, tests)}};
    }
    return wording;
  }

  // A `slot` of 0 gets a free one. The entry comes before its route, as that is how we find both.
  Status lay(const Rule& rule, uint32_t& slot) {
    const bool is_new = slot == 0;
    const auto has_slot = [&](const Policy& policy) { return policy.slot() == slot; };
    while (is_new && (slot == 0 || std::any_of(policies_.begin(), policies_.end(), has_slot))) {
      if (++slot > kLastRouteSlot) return invalid("there are {} reroutes already", kLastRouteSlot);
    }
    const Policy policy{table_of(slot), rule.match.destination.is_v4()};
    if (is_new) {
      GANGLION_TRY(policy.ip({"rule", "add", "pref", std::to_string(priority_), "fwmark",
                              fmt::format("{:#x}/{:#x}", slot << shift_, mask())}));
      policies_.push_back(policy);
    }
    std::vector<std::string> route{"route", "replace", rule.match.destination.to_string()};
    if (rule.next_hop) route.insert(route.end(), {"via", rule.next_hop->to_string()});
    if (!rule.next_interface.empty()) route.insert(route.end(), {"dev", rule.next_interface});
    return policy.ip(std::move(route));
  }

  // Deletes what no rule needs, and what belongs to an interface that is gone.
  Status prune(const std::map<std::string, uint32_t>& slots) const {
    GANGLION_ASSIGN(const std::vector<Policy> policies, read_policies());
    for (const Policy& policy : policies) {
      std::array<char, IF_NAMESIZE> name{};
      const auto needs_it = [&](const auto& entry) { return entry.second == policy.slot(); };
      if (policy.interface() == index_
              ? std::any_of(slots.begin(), slots.end(), needs_it)
              : if_indextoname(policy.interface(), name.data()) != nullptr) {
        continue;
      }
      (void)policy.ip({"route", "flush"});  // It fails for a table that never had a route.
      GANGLION_TRY(policy.ip({"rule", "del"}));
    }
    return {};
  }

  uint32_t index_;
  int64_t priority_;
  int shift_;
  NftTable table_;
  std::vector<Policy> policies_;  // On every interface, from the last read().
};

}  // namespace

MadeBackEnd route_back_end(const nic::Interface& interface, const Settings& settings) {
  return {std::make_unique<Routing>(interface, settings)};
}

}  // namespace ganglion::rules
