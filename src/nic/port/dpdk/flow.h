#pragma once

#include "nic/port/flow_device.h"

namespace ganglion::nic {

Result<std::unique_ptr<DeviceDrop>> create_drop_flow(uint16_t port, const FlowPattern& pattern);

}  // namespace ganglion::nic
