#pragma once

#include <algorithm>
#include <memory>

#include "base/units.h"
#include "nic/device/interface.h"
#include "rules/enforce/settings.h"
#include "rules/label.h"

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
  uint64_t bytes = 0;    // Of `packets`. Only nftables, qdisc and route count them.
  bool is_known = true;  // False where nothing counts: BGP, a script or a webhook.
  bool in_hardware = false;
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

// One data plane's hold on the packets of one interface. Enforcer is the only caller: it has
// checked that rules are sound, in normal form and within the bounds above.
class BackEnd {
 public:
  virtual ~BackEnd() = default;

  // The name of something in the rule that this cannot express exactly, or "".
  virtual std::string cannot_express(const Rule& rule) = 0;
  virtual Result<Holdings> read() = 0;
  // Makes all of the change, or on failure none. `before` is what read() has just returned.
  virtual Status apply(const Holdings& before, const Change& change) = 0;
  // Leaves no trace of ours.
  virtual Status clear() = 0;
};

// The qdisc back end's htb has this handle, and its stand-in for a site's class this minor number.
constexpr uint32_t kOurQdiscNumber = 0x6761;
inline bool is_our_class(uint32_t handle) {
  return handle >> 16 == kOurQdiscNumber || (handle & 0xffff) == kOurQdiscNumber;
}
// A shaped class queues for this long, and at least 10 packets. A prioritized one holds 1,000.
constexpr Seconds kShapedQueue{0.05};

constexpr uint32_t kOurRouteTables = 0x67000000;
inline bool is_our_route_table(uint32_t table) { return (table & 0xff000000) == kOurRouteTables; }

// How many packets a rate limit lets through at once.
inline uint32_t burst_of(const Rule& rule) { return std::max(rule.packets_per_second / 10, 5U); }

}  // namespace ganglion::rules
