#include "serve/fleet/bus.h"

// For a build without the NATS client.
namespace ganglion::fleet {

Status check_nats(const remote::FleetSettings& /*settings*/) {
  return failure(Code::kUnsupported,
                 "this build has no fleet; install libnats-dev, and build with -DGANGLION_NATS=ON");
}

Result<std::shared_ptr<Bus>> connect_to_nats(const remote::FleetSettings& settings) {
  return check_nats(settings);
}

}  // namespace ganglion::fleet
