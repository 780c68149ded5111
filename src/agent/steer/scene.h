#pragma once

#include <vector>

#include "agent/live/job.h"
#include "agent/steer/goal.h"
#include "agent/steer/network.h"
#include "agent/steer/sampler.h"

namespace ganglion::agent::steer {

constexpr int kNoGoal = -1;

// The traffic of one goal, or of all else, that the routes send to one link. It grows as a whole.
struct Strand {
  size_t link = 0;
  int goal = kNoGoal;
  double level = 0;   // Bits a second, over the last window.
  double growth = 0;  // Of the level, in a second.
  // In order, with times from the start of the window. Empty for load that only counters show.
  std::vector<PacketSample> samples;

  double level_in(double seconds) const;
};

struct SceneLink {
  std::string interface;
  Bottleneck bottleneck;
  double standing_bytes = 0;  // What has waited in its ordinary queue all of the last moments.
  // It is read, and has dropped nothing lately. So what looks like loss at the present load is an
  // error of the model.
  bool is_lossless = false;
  // Our shaper holds packets back that are seen only as they leave it, so their bursts are unknown.
  bool hides_demand = false;
};

// All that the twin knows at one moment.
struct Scene {
  std::vector<Goal> goals;
  std::vector<SceneLink> links;  // Only those whose rate is known.
  std::vector<Strand> strands;
  std::shared_ptr<const Routes> routes;
  rules::Allowlist allowlist;

  std::optional<size_t> link_named(std::string_view interface) const;
};

// Where rules put a packet that the routes send out of `interface`.
struct Placement {
  std::string_view interface;
  const Step* lane = nullptr;  // The step that prioritizes or shapes it there.

  bool is_first() const {
    return lane != nullptr && lane->rule.action == rules::Action::kPrioritize;
  }
};

Placement place(const nic::Packet& packet, std::string_view interface, std::span<const Step> steps,
                const rules::Allowlist& allowlist);

}  // namespace ganglion::agent::steer
