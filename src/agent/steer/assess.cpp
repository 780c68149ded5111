#include "agent/steer/assess.h"

#include <algorithm>

#include "agent/steer/concern.h"

namespace ganglion::agent::steer {
namespace {

// The bits a second, in the last window, that one of the steps takes.
double bits_taken_by(const Step& step, const Scene& scene, std::span<const Step> steps) {
  double bits = 0;
  for (const Strand& strand : scene.strands) {
    const std::string& routed = scene.links[strand.link].interface;
    for (const PacketSample& sample : strand.samples) {
      const Placement placement = place(sample.packet, routed, steps, scene.allowlist);
      const bool is_moved =
          step.rule.action == rules::Action::kReroute &&
          place(sample.packet, routed, {&step, 1}, scene.allowlist).interface != routed;
      if (is_moved || placement.lane == &step) bits += 8 * sample.bytes;
    }
  }
  return bits;
}

// The worst of the lanes that the goal's packets wait in. Empty if one cannot be read.
std::optional<Quality> measure(const Observer& observer, const Scene& scene, int goal,
                               std::span<const Step> steps) {
  std::set<std::pair<std::string, bool>> lanes;
  for (const Strand& strand : scene.strands) {
    if (strand.goal != goal) continue;
    for (const PacketSample& sample : strand.samples) {
      const Placement placement =
          place(sample.packet, scene.links[strand.link].interface, steps, scene.allowlist);
      lanes.emplace(placement.interface, placement.is_first());
    }
  }
  std::optional<Quality> worst;
  for (const auto& [interface, is_first] : lanes) {
    const std::optional<Quality> quality = observer.measured(interface, is_first);
    if (!quality) return std::nullopt;
    const Goal& limits = scene.goals[goal];
    if (!worst || quality->strain(limits) > worst->strain(limits)) worst = quality;
  }
  return worst;
}

}  // namespace

Assessment assess_remedy(const Observer& observer, int index, const Remedy& remedy,
                         std::span<const Step> others, std::span<const rules::Counters> counters) {
  const Scene scene = observer.scene();
  const Goal& goal = scene.goals[index];
  std::vector<Step> steps = remedy.steps;
  steps.insert(steps.end(), others.begin(), others.end());
  const Replay replay(scene, {});
  const Outcome aided = replay.with(steps);
  const Outcome unaided = replay.with(others);
  const Quality& modelled = aided.goals[index];
  if (modelled.packets == 0) return {};
  for (size_t at = 0; at < std::min(counters.size(), remedy.steps.size()); ++at) {
    if (counters[at].is_known && counters[at].packets == 0 &&
        bits_taken_by(steps[at], scene, steps) > 0)
      return {Assessment::kDoesNotHelp, 0, "One of its rules has matched no packet."};
  }
  for (size_t other = 0; other < scene.goals.size(); ++other) {
    const Goal& limits = scene.goals[other];
    if (other == static_cast<size_t>(index) || !unaided.goals[other].meets(limits)) continue;
    const auto met = measure(observer, scene, static_cast<int>(other), steps);
    if (!aided.goals[other].meets(limits) && !met.value_or(aided.goals[other]).meets(limits))
      return {Assessment::kHarms, {}, fmt::format("It breaks the goal for {}.", limits.service())};
  }

  const std::optional<Quality> measured = measure(observer, scene, index, steps);
  const Quality& quality = measured ? *measured : modelled;
  const std::string observation =
      measured ? fmt::format("Its queue shows {}; at this load the twin gives {}, and unaided {}.",
                             in_words(quality), in_words(modelled), in_words(unaided.goals[index]))
               : fmt::format(
                     "The queue cannot be read here; at this load the twin gives {}, and "
                     "unaided {}.",
                     in_words(modelled), in_words(unaided.goals[index]));
  if (quality.meets(goal)) return {Assessment::kHelps, 1, observation};
  const double excess = std::max(unaided.goals[index].strain(goal) - 1, 1e-9);
  return {Assessment::kDoesNotHelp, std::clamp(1 - (quality.strain(goal) - 1) / excess, 0.0, 1.0),
          observation};
}

bool is_safe_unaided(const Scene& scene, int goal, double horizon, std::span<const Step> own,
                     std::span<const Step> others) {
  const Load load{horizon, horizon, 2, 1.05, true};
  const Quality quality = Replay(scene, load).with(others).goals[goal];
  if (!quality.meets(scene.goals[goal], kDelayMargin)) return false;
  const auto hides_demand = [&](const Step& step) {
    const std::optional<size_t> link = scene.link_named(step.interface);
    if (step.rule.action != rules::Action::kRateLimit || !link) return false;
    // TCP settles at a shaper's rate, whatever it would take without one.
    const auto rate = static_cast<double>(step.rule.bits_per_second);
    return scene.links[*link].hides_demand || bits_taken_by(step, scene, own) >= 0.85 * rate;
  };
  return quality.packets == 0 || std::none_of(own.begin(), own.end(), hides_demand);
}

}  // namespace ganglion::agent::steer
