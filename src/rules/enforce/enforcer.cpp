#include "rules/enforce/enforcer.h"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>
#include <charconv>

#include "base/descriptor.h"
#include "base/random.h"
#include "base/text.h"
#include "rules/enforce/kernel.h"
#include "rules/normal_form.h"
#include "rules/tcpdump_filter.h"

namespace ganglion::rules {
namespace {

struct Kind {
  std::string_view name;
  Result<std::unique_ptr<BackEnd>> (*make)(const nic::Interface&);
};
constexpr std::array kKinds{Kind{"nftables", nftables_back_end}, Kind{"ovs", ovs_back_end},
                            Kind{"xdp", xdp_back_end}};

Result<Descriptor> take_turn() {
  constexpr const char* kPath = "/run/ganglion-rules.lock";
  Descriptor lock(open(kPath, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
  if (!lock.valid()) return errno_failure(fmt::format("rules need root: cannot open {}", kPath));
  while (flock(lock.get(), LOCK_EX) != 0) {
    if (errno != EINTR) return errno_failure(fmt::format("cannot lock {}", kPath));
  }
  return lock;
}

std::string beyond_every_back_end(const Match& match) {
  const nic::Framing& framing = match.framing;
  if (framing.tunnel != nic::Tunnel::kNone) return "headers inside a tunnel";
  if (framing.mpls_count > 0) return "MPLS";
  if (framing.pppoe) return "PPPoE";
  if (framing.opaque) return "this wrapping";
  if (match.is_outer()) return "outer headers";
  if (match.source_net) return "a source prefix";
  size_t ranges = 0;
  for (const Condition& condition : match.conditions) ranges += condition.ranges.size();
  if (ranges > kMaxRangesInRule) return fmt::format("more than {} ranges", kMaxRangesInRule);
  if (match.sources.size() + match.spared_sources.size() > kMaxSourcesInRule) {
    return fmt::format("more than {} sources", kMaxSourcesInRule);
  }
  return "";
}

Status check_action(const Rule& rule) {
  if (rule.action != Action::kRateLimit && rule.packets_per_second != 0) {
    return invalid("only a rate limit has a rate");
  }
  if (rule.action == Action::kRateLimit &&
      (rule.packets_per_second == 0 || rule.packets_per_second > kMaxPacketsPerSecond)) {
    return invalid("a rate limit needs 1 to {} packets a second",
                   with_commas(kMaxPacketsPerSecond));
  }
  if (rule.action == Action::kChallenge && !rule.match.is_only(nic::protocol::kTcp)) {
    return invalid("a challenge is for TCP alone");
  }
  return {};
}

Result<Allowlist> tidied(Allowlist allowlist) {
  for (std::vector<nic::Prefix>* list : {&allowlist.sources, &allowlist.destinations}) {
    std::sort(list->begin(), list->end());
    std::vector<nic::Prefix> kept;
    for (const nic::Prefix& prefix : *list) {
      if (kept.empty() || !kept.back().contains(prefix)) kept.push_back(prefix);
    }
    *list = std::move(kept);
  }
  if (allowlist.sources.size() + allowlist.destinations.size() > kMaxAllowed) {
    return invalid("the allowlist holds at most {} prefixes", kMaxAllowed);
  }
  return allowlist;
}

Status take_out(std::vector<nic::Prefix>& list, const std::vector<nic::Prefix>& unwanted) {
  for (const nic::Prefix& prefix : unwanted) {
    if (std::count(list.begin(), list.end(), prefix) == 0) {
      return failure(Code::kNotFound, "the allowlist has no entry {}", prefix.to_string());
    }
  }
  for (const nic::Prefix& prefix : unwanted) std::erase(list, prefix);
  return {};
}

bool has_lapsed(const HeldRule& held) { return held.remaining <= Seconds(0); }

}  // namespace

std::vector<std::string> back_end_names() {
  std::vector<std::string> names;
  names.reserve(kKinds.size());
  for (const Kind& kind : kKinds) names.emplace_back(kind.name);
  return names;
}

std::vector<std::string> automatic_back_ends(const std::string& /*interface*/) {
  return {"ovs", "xdp", "nftables"};
}

Result<Enforcer> Enforcer::open(const std::string& back_end, const std::string& interface,
                                Limits limits, const Settings& /*settings*/) {
  const auto* kind =
      std::find_if(kKinds.begin(), kKinds.end(), [&](const Kind& k) { return k.name == back_end; });
  if (kind == kKinds.end()) {
    return invalid("'{}' is not a back end; there are {}", back_end,
                   joined(back_end_names(), ", "));
  }
  GANGLION_ASSIGN(const nic::Interface found, nic::find_interface(interface));
  if (!found.is_ethernet) return failure(Code::kUnsupported, "{} is not Ethernet", interface);
  // The name goes into the back ends' own languages.
  if (ascii_lowercase(found.name).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_.-") !=
      std::string::npos) {
    return invalid("an interface's name may hold only letters, digits, '_', '.' and '-'");
  }
  Enforcer enforcer;
  enforcer.name_ = back_end;
  enforcer.limits_ = limits;
  enforcer.limits_.max_rules = std::min(limits.max_rules, kMaxRules);
  GANGLION_ASSIGN(enforcer.back_end_, kind->make(found));
  return enforcer;
}

Result<Rule> Enforcer::admit(Rule rule) {
  GANGLION_ASSIGN(rule.match, normal_form(std::move(rule.match)));
  if (rule.action > Action::kChallenge || rule.direction == Direction::kOut) {
    return failure(Code::kUnsupported, "{} cannot express {}", name_, action_text(rule));
  }
  GANGLION_TRY(check_action(rule));
  const nic::Prefix& destination = rule.match.destination;
  const int widest = destination.is_v4() ? limits_.widest_ipv4 : limits_.widest_ipv6;
  if (destination.bits() < widest + (destination.is_v4() ? nic::Prefix::kV4Offset : 0)) {
    return invalid("{} is wider than the limit of /{}", destination.to_string(), widest);
  }
  std::string missing = beyond_every_back_end(rule.match);
  if (missing.empty()) missing = back_end_->cannot_express(rule);
  if (!missing.empty()) return failure(Code::kUnsupported, "{} cannot express {}", name_, missing);
  return rule;
}

Result<Holdings> Enforcer::swept() {
  GANGLION_ASSIGN(Holdings held, back_end_->read());
  Change sweep;
  for (const HeldRule& rule : held.rules) {
    if (has_lapsed(rule)) sweep.removed.push_back(rule.id);
  }
  if (sweep.removed.empty()) return held;
  GANGLION_TRY(back_end_->apply(held, sweep));
  return back_end_->read();
}

Result<std::vector<HeldRule>> Enforcer::install(const std::vector<Rule>& rules, Seconds life,
                                                const Allowlist& also_allowed) {
  if (!(life >= kShortestLife && life <= kLongestLife)) {
    return invalid("a rule must expire after 1 second to 12 hours");
  }
  if (rules.size() > kMaxRules) return invalid("there are more than {} rules", kMaxRules);
  Holdings wanted;
  for (size_t index = 0; index < rules.size(); ++index) {
    const Result<Rule> rule = admit(rules[index]);
    if (!rule.ok()) return rule.status().within(fmt::format("rule {}", index + 1));
    const std::string id = id_of(*rule);
    if (wanted.find(id) == nullptr) wanted.rules.push_back({id, *rule, life});
  }

  GANGLION_ASSIGN(const Descriptor turn, take_turn());
  GANGLION_ASSIGN(const Holdings before, swept());
  size_t total = before.rules.size();
  for (const HeldRule& rule : wanted.rules) total += before.find(rule.id) == nullptr ? 1 : 0;
  if (total > limits_.max_rules && total > before.rules.size()) {
    return invalid("that would make {} rules, and the limit is {}", total, limits_.max_rules);
  }
  Change change{.placed = wanted.rules};
  if (also_allowed != Allowlist()) {
    Allowlist both = before.allowlist;
    for (const auto& prefix : also_allowed.sources) both.sources.push_back(prefix);
    for (const auto& prefix : also_allowed.destinations) both.destinations.push_back(prefix);
    GANGLION_ASSIGN(change.allowlist, tidied(std::move(both)));
  }
  if (change.placed.empty() && !change.allowlist) return wanted.rules;
  GANGLION_TRY(back_end_->apply(before, change));

  GANGLION_ASSIGN(const Holdings after, back_end_->read());
  for (HeldRule& rule : wanted.rules) {
    const HeldRule* held = after.find(rule.id);
    if (held == nullptr || label_of(held->rule) != label_of(rule.rule)) {
      return failure(Code::kSystem, "{} accepted rule {} but does not hold it", name_, rule.id);
    }
    rule = *held;
  }
  return wanted.rules;
}

Result<Holdings> Enforcer::list() {
  GANGLION_ASSIGN(const Descriptor turn, take_turn());
  GANGLION_ASSIGN(Holdings held, back_end_->read());
  std::erase_if(held.rules, has_lapsed);
  GANGLION_ASSIGN(held.allowlist, tidied(std::move(held.allowlist)));
  return held;
}

Status Enforcer::remove(const std::vector<std::string>& ids, const Allowlist& no_longer_allowed) {
  GANGLION_ASSIGN(const Descriptor turn, take_turn());
  GANGLION_ASSIGN(const Holdings before, swept());
  Change change;
  for (const std::string& id : ids) {
    if (before.find(id) == nullptr) return failure(Code::kNotFound, "there is no rule {}", id);
    if (std::count(change.removed.begin(), change.removed.end(), id) == 0) {
      change.removed.push_back(id);
    }
  }
  if (no_longer_allowed != Allowlist()) {
    GANGLION_ASSIGN(change.allowlist, tidied(before.allowlist));
    GANGLION_TRY(take_out(change.allowlist->sources, no_longer_allowed.sources));
    GANGLION_TRY(take_out(change.allowlist->destinations, no_longer_allowed.destinations));
  }
  return change.removed.empty() && !change.allowlist ? Status() : back_end_->apply(before, change);
}

Status Enforcer::set_allowlist(const Allowlist& allowlist) {
  Change change;
  GANGLION_ASSIGN(change.allowlist, tidied(allowlist));
  GANGLION_ASSIGN(const Descriptor turn, take_turn());
  GANGLION_ASSIGN(const Holdings before, swept());
  return back_end_->apply(before, change);
}

Status Enforcer::clear() {
  GANGLION_ASSIGN(const Descriptor turn, take_turn());
  return back_end_->clear();
}

}  // namespace ganglion::rules
