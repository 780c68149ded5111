#include "agent/live/keeper.h"

// The data planes are shared with operators, whose rules and allowlist entries must survive ours.
namespace ganglion::agent::live {
namespace {

constexpr const char* kAgentOwner = "agent";
// An operator's entries that lie inside ours. A data plane keeps only the wider one.
constexpr const char* kCoveredOwner = "covered";

rules::Allowlist covered_by(rules::Allowlist entries, const rules::Allowlist& cover) {
  for (const auto side : {&rules::Allowlist::sources, &rules::Allowlist::destinations}) {
    std::erase_if(entries.*side, [&](const nic::Prefix& entry) {
      return std::none_of((cover.*side).begin(), (cover.*side).end(),
                          [&](const nic::Prefix& wide) { return wide.contains(entry); });
    });
  }
  return entries;
}

}  // namespace

Status Keeper::write_allowlist(const Place& place, const rules::Allowlist& wanted) {
  GANGLION_ASSIGN(Plane * plane, plane_at(place));
  GANGLION_ASSIGN(const rules::Holdings held, plane->enforcer.list());
  const auto recalled = [&](const char* owner) {
    const Result<rules::Allowlist> found = memory_.allowlist(place, owner);
    return journal_.tolerate(found.status(), "memory") ? *found : rules::Allowlist();
  };
  const auto keep = [&](const char* owner, const rules::Allowlist& entries) {
    journal_.tolerate(memory_.save_allowlist(place, owner, entries), "memory");
  };
  const rules::Allowlist ours = recalled(kAgentOwner);
  const rules::Allowlist theirs =
      united(without(held.allowlist, ours), covered_by(recalled(kCoveredOwner), held.allowlist));
  // Until the data plane has changed, a crash could leave it with the old entries or the new.
  keep(kCoveredOwner, covered_by(theirs, united(ours, wanted)));
  keep(kAgentOwner, united(ours, wanted));
  GANGLION_TRY(plane->enforcer.set_allowlist(united(theirs, wanted)));
  keep(kAgentOwner, wanted);
  keep(kCoveredOwner, covered_by(theirs, wanted));
  plane->has_allowlist = true;
  return {};
}

Status Keeper::set_allowlist(rules::Allowlist allowlist) {
  if (allowlist.sources.size() + allowlist.destinations.size() > rules::kMaxAllowed) {
    return invalid("the allowlist holds at most {} prefixes", rules::kMaxAllowed);
  }
  allowlist_ = std::move(allowlist);
  Status first;
  for (auto& [place, plane] : planes_) {
    if (!plane.has_allowlist) continue;
    Status status = write_allowlist(place, allowlist_).within(place.back_end);
    if (first.ok()) first = std::move(status);
  }
  return first;
}

void Keeper::withdraw_allowlist() {
  for (auto& [place, plane] : planes_) {
    if (!plane.has_allowlist) continue;
    const Result<rules::Holdings> before = plane.enforcer.list();
    // An operator's rules may be relying on it.
    if (!before.ok() || !before->rules.empty()) continue;
    journal_.tolerate(write_allowlist(place, {}), "rules");
    plane.has_allowlist = false;
    if (place.back_end == "wire") continue;  // Clearing it would take its bypass too.
    const Result<rules::Holdings> left = plane.enforcer.list();
    if (left.ok() && left->rules.empty() && left->allowlist == rules::Allowlist()) {
      journal_.tolerate(plane.enforcer.clear(), "rules");
    }
  }
}

std::vector<memory::LiveRule> Keeper::list() {
  for (const std::string& interface : interfaces_) {
    for (const std::string& back_end : back_ends_for(interface)) {
      (void)plane_at({interface, back_end});
    }
  }
  std::vector<memory::LiveRule> found;
  for (auto& [place, plane] : planes_) {
    const Result<rules::Holdings> now = plane.enforcer.list();
    if (plane.has_allowlist) journal_.tolerate(now.status(), "rules");
    if (!now.ok()) continue;
    for (const rules::HeldRule& held : now->rules) {
      const auto claim = claims_.find({place, held.id});
      const bool is_ours = claim != claims_.end() && !claim->second.is_borrowed;
      found.push_back({place, held, is_ours ? claim->second.episode : 0});
    }
  }
  return found;
}

Status Keeper::add_manual(std::span<const Step> steps, Seconds life) {
  GANGLION_ASSIGN(const std::vector<Placed> assigned, assign(steps, {}));
  std::map<Place, std::vector<rules::Rule>> groups;
  for (const Placed& placed : assigned) groups[placed.place].push_back(placed.rule);
  for (const auto& [place, group] : groups) {
    Plane& plane = planes_.at(place);
    if (!plane.has_allowlist) GANGLION_TRY(write_allowlist(place, allowlist_));
    GANGLION_TRY(plane.enforcer.install(group, life, allowlist_).status());
    for (const rules::Rule& rule : group) {
      const auto claim = claims_.find({place, id_of(rule)});
      if (claim != claims_.end()) own(claim->first, claim->second, false);
    }
  }
  return {};
}

Status Keeper::remove_manual(const Place& place, const std::string& id) {
  GANGLION_ASSIGN(Plane * plane, plane_at(place));
  return plane->enforcer.remove({id});
}

}  // namespace ganglion::agent::live
