#include "rules/enforce/enforcer.h"

#include "base/stopwatch.h"
#include "base/text.h"
#include "rules/enforce/kinds.h"
#include "rules/enforce/place.h"
#include "rules/enforce/reaper.h"
#include "rules/enforce/soundness.h"
#include "rules/normal_form.h"

namespace ganglion::rules {
namespace {

Result<Descriptor> take_turn(const std::string& back_end, const std::string& interface) {
  GANGLION_ASSIGN(const Place place, Place::of(back_end, interface));
  return place.take_turn();
}

Result<nic::Interface> interface_for(const Kind& kind, const std::string& name) {
  if (!kind.is_on_kernel_interface) return nic::Interface{name};
  Result<nic::Interface> found = nic::find_interface(name);
  if (!found.ok()) {
    // Its rules may have left something behind.
    const Result<Place> place = Place::of(std::string(kind.name), name);
    if (!place.ok() || !place->due()) return found;
    return nic::Interface{name};
  }
  // Routes and queues do not look at the link's header.
  if (!found->is_ethernet && kind.expiry != Expiry::kOwnThenReaper) {
    return failure(Code::kUnsupported, "{} is not Ethernet", name);
  }
  if (!is_plain_name(found->name)) {
    return invalid("an interface's name may hold only letters, digits, '_', '.' and '-'");
  }
  return found;
}

// How long the first of the rules has to go after the change.
std::optional<Seconds> first_to_end(const Holdings& before, const Change& change) {
  std::optional<Seconds> first;
  const auto see = [&](const HeldRule& held) {
    first = std::min(first.value_or(held.remaining), held.remaining);
  };
  const Holdings placed{change.placed};
  for (const HeldRule& held : before.rules) {
    const bool goes = std::count(change.removed.begin(), change.removed.end(), held.id) > 0;
    if (!goes && placed.find(held.id) == nullptr) see(held);
  }
  for (const HeldRule& held : change.placed) see(held);
  return first;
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

Change removal_of_lapsed(const Holdings& held) {
  Change change;
  for (const HeldRule& rule : held.rules) {
    if (has_lapsed(rule)) change.removed.push_back(rule.id);
  }
  return change;
}

}  // namespace

Result<Enforcer> Enforcer::open(const std::string& back_end, const std::string& interface,
                                Limits limits, const Settings& settings) {
  const Kind* kind = kind_named(back_end);
  if (kind == nullptr) {
    return invalid("'{}' is not a back end; there are {}", back_end,
                   joined(back_end_names(), ", "));
  }
  GANGLION_ASSIGN(const nic::Interface found, interface_for(*kind, interface));
  Enforcer enforcer;
  enforcer.name_ = back_end;
  enforcer.interface_ = found.name;
  enforcer.limits_ = limits;
  enforcer.limits_.max_rules = std::min(limits.max_rules, kMaxRules);
  GANGLION_ASSIGN(enforcer.back_end_, kind->make(found, settings));
  return enforcer;
}

Result<Rule> Enforcer::admit(Rule rule) {
  GANGLION_ASSIGN(rule.match, normal_form(std::move(rule.match)));
  GANGLION_TRY(check_action(rule));
  GANGLION_TRY(check_width(rule, limits_));
  std::string missing = beyond_every_back_end(rule.match);
  if (missing.empty()) missing = back_end_->cannot_express(rule);
  if (!missing.empty()) return failure(Code::kUnsupported, "{} cannot express {}", name_, missing);
  return rule;
}

// The reaper knows of a place before anything goes in there, so no moment of death leaves an
// orphan.
Status Enforcer::apply(const Holdings& before, const Change& change) {
  const Expiry expiry = kind_named(name_)->expiry;
  if (expiry == Expiry::kOwn) return back_end_->apply(before, change);
  GANGLION_ASSIGN(const Place place, Place::of(name_, interface_));
  if (!change.placed.empty()) {
    GANGLION_TRY(
        place.set_due(std::min(place.due().value_or(INT64_MAX), boot_time_ns(kShortestLife))));
    if (Status started = start_reaper(); !started.ok() && expiry == Expiry::kReaper) return started;
  }
  const int64_t start = boot_time_ns();
  GANGLION_TRY(back_end_->apply(before, change));
  // The one that we found may have been on its way up, and died with its starter.
  if (!change.placed.empty() && expiry == Expiry::kReaper) (void)start_reaper();
  const std::optional<Seconds> first = first_to_end(before, change);
  return place.set_due(first ? std::optional(start + static_cast<int64_t>(first->count() * 1e9))
                             : std::nullopt);
}

Result<Holdings> Enforcer::swept() {
  GANGLION_ASSIGN(Holdings held, back_end_->read());
  const Change change = removal_of_lapsed(held);
  if (change.removed.empty()) return held;
  GANGLION_TRY(apply(held, change));
  return back_end_->read();
}

Result<std::optional<Seconds>> Enforcer::sweep() {
  GANGLION_ASSIGN(const Descriptor turn, take_turn(name_, interface_));
  GANGLION_ASSIGN(const Holdings held, back_end_->read());
  const Change change = removal_of_lapsed(held);
  // Even an empty change tidies up after a process that died half way.
  if (!change.removed.empty() || kind_named(name_)->expiry != Expiry::kOwn) {
    GANGLION_TRY(apply(held, change));
  }
  return first_to_end(held, change);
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

  GANGLION_ASSIGN(const Descriptor turn, take_turn(name_, interface_));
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
  const Stopwatch age;
  GANGLION_TRY(apply(before, change));

  GANGLION_ASSIGN(const Holdings after, back_end_->read());
  for (HeldRule& rule : wanted.rules) {
    const HeldRule* held = after.find(rule.id);
    if (held == nullptr || (has_lapsed(*held) && age.seconds() < life.count() / 2) ||
        label_of(held->rule) != label_of(rule.rule)) {
      return failure(Code::kSystem, "{} accepted rule {} but does not hold it", name_, rule.id);
    }
    rule = *held;
  }
  return wanted.rules;
}

Result<Holdings> Enforcer::list() {
  GANGLION_ASSIGN(const Descriptor turn, take_turn(name_, interface_));
  GANGLION_ASSIGN(Holdings held, back_end_->read());
  std::erase_if(held.rules, has_lapsed);
  GANGLION_ASSIGN(held.allowlist, tidied(std::move(held.allowlist)));
  return held;
}

Status Enforcer::remove(const std::vector<std::string>& ids, const Allowlist& no_longer_allowed) {
  GANGLION_ASSIGN(const Descriptor turn, take_turn(name_, interface_));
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
  return change.removed.empty() && !change.allowlist ? Status() : apply(before, change);
}

Status Enforcer::set_allowlist(const Allowlist& allowlist) {
  Change change;
  GANGLION_ASSIGN(change.allowlist, tidied(allowlist));
  GANGLION_ASSIGN(const Descriptor turn, take_turn(name_, interface_));
  GANGLION_ASSIGN(const Holdings before, swept());
  return apply(before, change);
}

Status Enforcer::clear() {
  GANGLION_ASSIGN(const Descriptor turn, take_turn(name_, interface_));
  GANGLION_TRY(back_end_->clear());
  GANGLION_ASSIGN(const Place place, Place::of(name_, interface_));
  return place.set_due(std::nullopt);
}

}  // namespace ganglion::rules
