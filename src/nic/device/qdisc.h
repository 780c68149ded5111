#pragma once

#include <vector>

#include "nic/device/interface.h"
#include "nic/device/queue_reading.h"

namespace ganglion::nic {

// The interface's qdiscs that hold packets. One that has children includes their counts.
Result<std::vector<QueueReading>> read_qdiscs(const Interface& interface);

}  // namespace ganglion::nic
