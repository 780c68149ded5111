#pragma once

#include "base/json_text.h"
#include "nic/port/port.h"

namespace ganglion::cli {

JsonObject as_json(const std::vector<nic::Statistic>& statistics);
std::string as_json(const std::vector<nic::QueueReading>& queues);

// Its counters now. The JSON also has the device's statistics and the queues, if they can be read.
std::string as_text(const nic::Port& port);
std::string as_json(const nic::Port& port);

}  // namespace ganglion::cli
