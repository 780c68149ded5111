#include <net/if.h>

#include <set>

#include "rules/enforce/enforcer.h"
#include "rules/enforce/kinds.h"
#include "rules/enforce/nft/table.h"
#include "rules/enforce/place.h"

namespace ganglion::rules {
namespace {

Result<std::vector<std::string>> interface_names() {
  struct if_nameindex* all = if_nameindex();
  if (all == nullptr) return errno_failure("cannot list the interfaces");
  std::vector<std::string> names;
  for (const auto* entry = all; entry->if_index != 0; ++entry) names.emplace_back(entry->if_name);
  if_freenameindex(all);
  return names;
}

// A back end that cannot be opened on an interface holds nothing there, unless a file says so.
void clear_place(Cleared place, bool is_recorded, std::vector<Cleared>& report) {
  Result<Enforcer> enforcer = Enforcer::open(place.back_end, place.interface);
  if (!enforcer.ok() && !is_recorded) return;
  place.status = enforcer.status();
  if (enforcer.ok()) {
    // Rules that cannot be read must still go.
    const Result<Holdings> before = enforcer->list();
    if (before.status().code() == Code::kMismatch) return;  // Someone else's.
    for (size_t index = 0; before.ok() && index < before->rules.size(); ++index) {
      place.ids.push_back(before->rules[index].id);
    }
    // A dead wire's bypass is carrying the traffic, so it stays.
    if (place.back_end == "wire") {
      place.status = enforcer->remove(place.ids, before.ok() ? before->allowlist : Allowlist());
    } else {
      place.status = enforcer->clear();
    }
  }
  if (!place.status.ok()) place.ids.clear();
  if (!place.ids.empty() || !place.status.ok()) report.push_back(std::move(place));
}

}  // namespace

Result<std::vector<Cleared>> clear_everything() {
  std::set<std::pair<std::string, std::string>> recorded;
  for (const std::string_view ending : {".due", ".rules"}) {
    GANGLION_ASSIGN(const std::vector<Place> places, Place::all_with(ending));
    for (const Place& place : places) recorded.emplace(place.back_end(), place.interface());
  }
  std::vector<Cleared> report;
  for (const auto& [back_end, interface] : recorded) {
    clear_place({back_end, interface}, true, report);
  }
  GANGLION_ASSIGN(const std::vector<std::string> interfaces, interface_names());
  for (const Kind& kind : kinds()) {
    if (!kind.is_on_kernel_interface || kind.expiry == Expiry::kReaper) continue;
    for (const std::string& interface : interfaces) {
      Cleared place{std::string(kind.name), interface};
      if (!recorded.contains({place.back_end, interface})) clear_place(place, false, report);
    }
  }
  // Those of interfaces that were deleted or renamed.
  if (Status rest = delete_all_rule_tables(); !rest.ok()) {
    report.push_back({"nftables", "", {}, std::move(rest)});
  }
  return report;
}

}  // namespace ganglion::rules
