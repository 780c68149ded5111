#include "agent/steer/job.h"

#include "agent/steer/steering.h"

namespace ganglion::agent {

Result<std::unique_ptr<Job>> make_goals_job(const JobSetup& setup) {
  const steer::SteeringSettings& settings = steer::steering_settings(setup.config);
  if (settings.links.size() > steer::Observer::kMaxLinks)
    return invalid("goals.links has more than the limit of {} links", steer::Observer::kMaxLinks);
  for (const steer::LinkSettings& link : settings.links) {
    if (link.interface.empty()) return invalid("each of goals.links needs an interface");
    GANGLION_TRY(nic::find_interface(link.interface).status().within("goals.links"));
  }
  if (setup.ports.empty()) return std::unique_ptr<Job>();
  std::vector<steer::Tap> taps;
  taps.reserve(setup.ports.size());
  for (const nic::Port* port : setup.ports) {
    taps.push_back({port->interface() ? port->interface()->name : "", port->mac()});
  }
  return std::unique_ptr<Job>(std::make_unique<steer::Steering>(
      settings, std::move(taps), steer::kernel_network(), setup.mode == Mode::kEnforce));
}

}  // namespace ganglion::agent
