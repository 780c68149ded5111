#include "agent/live/keeper.h"

#include "base/text.h"

namespace ganglion::agent::live {
namespace {

// Back ends round a rule's remaining time, and it is read only twice a second.
constexpr Seconds kSlack{1.5};

uint64_t rise(uint64_t before, uint64_t now) { return now >= before ? now - before : now; }

// A back end opens even with no peer to send its rules to, and only says so when offered one.
Status would_drop(rules::Enforcer& enforcer) {
  Status status;
  for (const char* label :
       {"drop 0 dst host 192.0.2.255 and udp dst port 9", "drop 0 outer dst host 192.0.2.255"}) {
    GANGLION_ASSIGN(const rules::Rule rule, rules::rule_from_label(label));
    status = enforcer.admit(rule).status();
    if (status.ok()) break;
  }
  return status;
}

}  // namespace

Result<Keeper::Plane*> Keeper::plane_at(const Place& place) {
  if (const auto known = planes_.find(place); known != planes_.end()) return &known->second;
  GANGLION_ASSIGN(rules::Enforcer enforcer, open_(place));
  return &planes_.emplace(place, Plane{std::move(enforcer)}).first->second;
}

const std::vector<std::string>& Keeper::back_ends_for(const std::string& interface) {
  if (!settings_.back_ends.empty()) return settings_.back_ends;
  std::vector<std::string>& order = back_ends_[interface];
  if (order.empty()) order = rules::automatic_back_ends(interface);
  return order;
}

Result<std::vector<Place>> Keeper::prepare() {
  if (interfaces_.empty()) return invalid("there is no interface for rules; give --enforce-on");
  std::vector<Place> places;
  for (const std::string& interface : interfaces_) {
    std::vector<std::string> reasons;
    const size_t before = places.size();
    for (const std::string& back_end : back_ends_for(interface)) {
      Status status = write_allowlist({interface, back_end}, allowlist_);
      if (status.ok() && back_end != "qdisc" && back_end != "route") {
        status = would_drop(planes_.at({interface, back_end}).enforcer);
      }
      if (status.ok()) places.push_back({interface, back_end});
      if (status.ok()) break;
      reasons.push_back(status.within(back_end).message());
    }
    if (places.size() == before) {
      return failure(Code::kSystem, "no back end works on {}: {}", interface,
                     joined(reasons, "; "));
    }
  }
  return places;
}

Result<std::vector<Placed>> Keeper::assign(std::span<const Step> steps, const Shunned& shunned) {
  std::vector<Placed> assigned;
  const auto offer = [&](const Place& place, size_t step) -> Status {
    if (const auto failed = shunned.find(place); failed != shunned.end()) return failed->second;
    GANGLION_ASSIGN(Plane * plane, plane_at(place));
    GANGLION_ASSIGN(const rules::Rule rule, plane->enforcer.admit(steps[step].rule));
    assigned.push_back({place, rule, id_of(rule), step});
    return {};
  };
  for (size_t index = 0; index < steps.size(); ++index) {
    const Step& step = steps[index];
    const auto interfaces = step.interface.empty() ? interfaces_ : std::vector{step.interface};
    if (interfaces.empty()) return invalid("there is no interface for rules; give --enforce-on");
    for (const std::string& interface : interfaces) {
      std::vector<std::string> reasons;
      Status status = invalid("no back end fits {}", interface);
      for (const std::string& back_end :
           step.back_end.empty() ? back_ends_for(interface) : std::vector{step.back_end}) {
        status = offer({interface, back_end}, index);
        if (status.ok()) break;
        std::erase(reasons, status.message());
        reasons.push_back(status.message());
      }
      if (!status.ok())
        return reasons.empty() ? status : Status(status.code(), joined(reasons, "; "));
    }
  }
  std::stable_sort(assigned.begin(), assigned.end(),
                   [](const Placed& a, const Placed& b) { return a.place < b.place; });
  return assigned;
}

Status Keeper::admits(const Step& step) { return assign({&step, 1}, {}).status(); }

void Keeper::own(const Key& key, Claim& claim, bool is_ours) {
  claim.is_borrowed = !is_ours;
  journal_.tolerate(is_ours ? memory_.remember({key.first, key.second, label_of(claim.rule),
                                                claim.episode, settings_.rule_life})
                            : memory_.forget(key.first, key.second),
                    "memory");
}

// Claims the whole group even if it fails, so that lift() can undo it.
Status Keeper::install(const Place& place, std::span<Placed> group, int64_t episode) {
  Plane& plane = planes_.at(place);
  const Result<rules::Holdings> before = plane.enforcer.list();
  std::vector<rules::Rule> wanted;
  for (Placed& placed : group) {
    const Key key{place, placed.id};
    Claim& claim = claims_[key];
    claim.rule = placed.rule;
    claim.episode = episode;
    const rules::HeldRule* held = before.ok() ? before->find(placed.id) : nullptr;
    if (held != nullptr) placed.last_read = held->counters;
    const bool was_ours = claim.users++ > 0 && !claim.is_borrowed;
    const Seconds longest = was_ours ? settings_.rule_life + kSlack : kSlack;
    own(key, claim, before.ok() ? held == nullptr || held->remaining <= longest : was_ours);
    if (!claim.is_borrowed) wanted.push_back(placed.rule);
  }
  GANGLION_TRY(before.status());
  if (!plane.has_allowlist) GANGLION_TRY(write_allowlist(place, allowlist_));
  return plane.enforcer.install(wanted, settings_.rule_life, allowlist_).status();
}

Result<std::vector<Placed>> Keeper::place(std::span<const Step> steps, int64_t episode) {
  for (Shunned shunned;;) {
    GANGLION_ASSIGN(std::vector<Placed> assigned, assign(steps, shunned));
    std::set<Key> added;
    for (const Placed& placed : assigned) {
      if (!claims_.contains({placed.place, placed.id})) added.emplace(placed.place, placed.id);
    }
    if (const size_t total = claims_.size() + added.size(); total > settings_.limits().max_rules) {
      return invalid("that would make {} rules, and the limit is {}", total, settings_.max_rules);
    }
    Status status;
    for (auto first = assigned.begin(); first != assigned.end() && status.ok();) {
      const Place& where = first->place;
      const auto last = std::find_if(first, assigned.end(),
                                     [&](const Placed& other) { return other.place != where; });
      status = install(where, {first, last}, episode);
      if (!status.ok()) lift({assigned.begin(), last});
      // A broken limit is no reason to go round it by another back end.
      if (status.code() == Code::kInvalid) return status;
      if (!status.ok()) shunned.emplace(where, status);
      first = last;
    }
    if (status.ok()) return assigned;
  }
}

void Keeper::lift(std::span<const Placed> placed) {
  std::map<Place, std::vector<std::string>> going;
  for (const Placed& one : placed) {
    const auto claim = claims_.find({one.place, one.id});
    if (claim == claims_.end() || --claim->second.users > 0) continue;
    if (!claim->second.is_borrowed) going[one.place].push_back(one.id);
    claims_.erase(claim);
  }
  for (const auto& [place, ids] : going) {
    rules::Enforcer& enforcer = planes_.at(place).enforcer;
    const Result<rules::Holdings> now = enforcer.list();
    // What cannot be removed is no longer renewed, so it expires.
    if (!journal_.tolerate(now.status(), "rules")) continue;
    std::vector<std::string> held;
    for (const std::string& id : ids) {
      const rules::HeldRule* rule = now->find(id);
      if (rule != nullptr && rule->remaining <= settings_.rule_life + kSlack) held.push_back(id);
    }
    if (!held.empty() && !journal_.tolerate(enforcer.remove(held), "rules")) continue;
    for (const std::string& id : ids) journal_.tolerate(memory_.forget(place, id), "memory");
  }
}

void Keeper::renew_at(const Place& place, std::vector<Placed>& restored) {
  auto entry = claims_.lower_bound({place, ""});
  if (entry == claims_.end() || entry->first.first != place) return;
  Plane& plane = planes_.at(place);
  plane.held.reset();
  Result<rules::Holdings> now = plane.enforcer.list();
  if (!journal_.tolerate(now.status(), "rules")) return;
  std::vector<rules::Rule> due;
  std::vector<Placed> missing;
  for (; entry != claims_.end() && entry->first.first == place; ++entry) {
    auto& [key, claim] = *entry;
    const rules::HeldRule* held = now->find(key.second);
    const Seconds left = held != nullptr ? held->remaining : Seconds(0);
    const bool is_ours = left <= (claim.is_borrowed ? kSlack : settings_.rule_life + kSlack);
    if (is_ours == claim.is_borrowed) own(key, claim, is_ours);
    if (is_ours && left <= settings_.rule_life * 2 / 3) due.push_back(claim.rule);
    if (held == nullptr) missing.push_back({place, claim.rule, key.second});
  }
  plane.held = *std::move(now);
  if (due.empty()) return;
  const auto renewed = plane.enforcer.install(due, settings_.rule_life, allowlist_);
  if (journal_.tolerate(renewed.status(), "rules")) {
    restored.insert(restored.end(), missing.begin(), missing.end());
  }
}

std::vector<Placed> Keeper::renew() {
  std::vector<Placed> restored;
  for (const auto& entry : planes_) renew_at(entry.first, restored);
  return restored;
}

bool Keeper::count(std::span<Placed> placed) {
  bool is_whole = true;
  for (Placed& one : placed) {
    const std::optional<rules::Holdings>& held = planes_.at(one.place).held;
    is_whole = is_whole && held;
    if (!held) continue;
    const rules::HeldRule* rule = held->find(one.id);
    const rules::Counters now = rule != nullptr ? rule->counters : rules::Counters();
    one.counted.packets += rise(one.last_read.packets, now.packets);
    one.counted.dropped += rise(one.last_read.dropped, now.dropped);
    one.counted.bytes += rise(one.last_read.bytes, now.bytes);
    one.counted.is_known = now.is_known;
    one.counted.in_hardware = now.in_hardware;
    one.last_read = now;
  }
  return is_whole;
}

Result<std::map<int64_t, std::vector<Placed>>> Keeper::inherit() {
  GANGLION_ASSIGN(const std::vector<memory::OwnRule> remembered, memory_.own_rules());
  std::map<int64_t, std::vector<Placed>> inherited;
  for (const memory::OwnRule& rule : remembered) {
    const Result<Plane*> plane = plane_at(rule.place);
    if (plane.ok() && !(*plane)->held) {
      Result<rules::Holdings> now = (*plane)->enforcer.list();
      if (journal_.tolerate(now.status(), "rules")) (*plane)->held = *std::move(now);
    }
    const rules::HeldRule* held = nullptr;
    if (plane.ok()) {
      if (const auto& holdings = (*plane)->held) held = holdings->find(rule.id);
    }
    // One that lasts longer than the agent's ever did has been put there by an operator since.
    const bool is_ours = held != nullptr && held->remaining <= rule.life + kSlack;
    if (!is_ours) {
      journal_.tolerate(memory_.forget(rule.place, rule.id), "memory");
      continue;
    }
    if (rule.life > settings_.rule_life) {
      rules::Enforcer& enforcer = (*plane)->enforcer;
      if (!enforcer.install({held->rule}, settings_.rule_life).ok()) {
        journal_.tolerate(enforcer.remove({rule.id}), "rules");
        journal_.tolerate(memory_.forget(rule.place, rule.id), "memory");
        continue;
      }
    }
    const Key key{rule.place, rule.id};
    own(key, claims_[key] = {held->rule, rule.episode, 1}, true);
    std::vector<Placed>& group = inherited[rule.episode];
    group.push_back({rule.place, held->rule, rule.id, group.size(), {}, held->counters});
  }
  GANGLION_ASSIGN(const std::vector<Place> places, memory_.places_with_allowlists());
  for (const Place& place : places) {
    if (const Result<Plane*> plane = plane_at(place); plane.ok()) (*plane)->has_allowlist = true;
  }
  for (const auto& entry : claims_) planes_.at(entry.first.first).has_allowlist = true;
  return inherited;
}

}  // namespace ganglion::agent::live
