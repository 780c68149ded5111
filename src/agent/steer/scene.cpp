#include "agent/steer/scene.h"

#include <algorithm>

#include "agent/steer/forecast.h"

namespace ganglion::agent::steer {

double Strand::level_in(double seconds) const {
  // The level is that of the middle of the window.
  return level + growth * (seconds + 0.5 * kWindow / nic::kSecond);
}

std::optional<size_t> Scene::link_named(std::string_view interface) const {
  for (size_t index = 0; index < links.size(); ++index) {
    if (links[index].interface == interface) return index;
  }
  return std::nullopt;
}

Placement place(const nic::Packet& packet, std::string_view interface, std::span<const Step> steps,
                const rules::Allowlist& allowlist) {
  Placement placement{interface};
  const auto lists = [](const std::vector<nic::Prefix>& prefixes, nic::Address address) {
    return std::any_of(prefixes.begin(), prefixes.end(),
                       [address](const nic::Prefix& prefix) { return prefix.contains(address); });
  };
  if (steps.empty()) return placement;
  const bool is_spared =
      lists(allowlist.sources, packet.source) || lists(allowlist.destinations, packet.destination);
  // Tags come off at the interface that a packet arrives on.
  nic::Packet routed = packet;
  routed.framing = {};
  const auto first_step = [&](bool reroutes) -> const Step* {
    for (const Step& step : steps) {
      if (is_spared && step.rule.action != rules::Action::kPrioritize) continue;
      if ((step.rule.action == rules::Action::kReroute) == reroutes &&
          step.interface == placement.interface && step.rule.match.matches(routed)) {
        return &step;
      }
    }
    return nullptr;
  };
  if (const Step* reroute = first_step(true)) placement.interface = reroute->rule.next_interface;
  placement.lane = first_step(false);
  return placement;
}

}  // namespace ganglion::agent::steer
