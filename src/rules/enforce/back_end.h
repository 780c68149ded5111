#pragma once

#include <algorithm>
#include <memory>

#include "base/units.h"
#include "nic/device/interface.h"
#include "rules/rule.h"

namespace ganglion::rules {

// Every back end has room for this much.
constexpr size_t kMaxRules = 1024;
constexpr size_t kMaxRangesInRule = 48;
constexpr size_t kMaxSourcesInRule = 96;  // With those that it spares.
constexpr size_t kMaxAllowed = 1024;

// No rule touches a packet that comes from one of `sources`, or goes to one of `destinations`.
struct Allowlist {
  std::vector<nic::Prefix> sources;
  std::vector<nic::Prefix> destinations;

  bool operator==(const Allowlist&) const = default;
};

struct Counters {
  uint64_t packets = 0;  // Those that the rule decided on.
  uint64_t dropped = 0;  // Those of them that did not get through.
};

struct HeldRule {
  std::string id;
  Rule rule;
  Seconds remaining{};  // Zero once it has lapsed and is only litter.
  Counters counters;
};

// What a data plane holds of ours. The first rule that matches a packet decides on it.
struct Holdings {
  std::vector<HeldRule> rules;
  Allowlist allowlist;

  const HeldRule* find(std::string_view id) const {
    for (const HeldRule& held : rules) {
      if (held.id == id) return &held;
    }
    return nullptr;
  }
};

struct Change {
  std::vector<std::string> removed;
  // A rule that is held already keeps its place and counters, and gets the new time. Others go
  // last.
  std::vector<HeldRule> placed;
  std::optional<Allowlist> allowlist;  // Sorted, and with no prefix inside another.
};

// One data plane's hold on the packets that arrive on one interface. All state is in the data
// plane, which also ends each rule on time. Enforcer is the only caller: it has checked that rules
// are in normal form, within the bounds above, and wrapped in nothing but VLAN tags.
//
// Rules are about a packet's innermost headers, and no back end opens a tunnel. So each must pass
// what may be one, by the protocols and UDP ports below.
class BackEnd {
 public:
  virtual ~BackEnd() = default;

  // The name of something in the rule that this cannot express exactly, or "".
  virtual std::string cannot_express(const Rule& rule) = 0;
  virtual Result<Holdings> read() = 0;
  // Packets meet all of the change or none. `before` is what read() has just returned.
  virtual Status apply(const Holdings& before, const Change& change) = 0;
  // Leaves no trace of ours.
  virtual Status clear() = 0;
};

constexpr std::array<uint32_t, 3> kTunnelProtocols{nic::protocol::kIpv4, nic::protocol::kIpv6,
                                                   nic::protocol::kGre};
constexpr std::array<uint32_t, 3> kTunnelPorts{nic::kGtpPort, nic::kVxlanPort, nic::kGenevePort};

// How many packets a rate limit lets through at once.
inline uint32_t burst_of(const Rule& rule) { return std::max(rule.packets_per_second / 10, 5U); }

// "rate_limit 100 dst host 10.0.0.1", for a back end that keeps a rule's words beside it.
std::string label_of(const Rule& rule);
Result<Rule> rule_from_label(std::string_view label);
// 16 hexadecimal digits that depend on the label alone.
std::string id_of(const Rule& rule);

Result<std::unique_ptr<BackEnd>> nftables_back_end(const nic::Interface& interface);
Result<std::unique_ptr<BackEnd>> ovs_back_end(const nic::Interface& interface);
Result<std::unique_ptr<BackEnd>> xdp_back_end(const nic::Interface& interface);

}  // namespace ganglion::rules
