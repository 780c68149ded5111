#pragma once

#include <string_view>
#include <vector>

#include "base/status.h"

namespace ganglion::nic {

// Those that the calling thread may run on, in order.
std::vector<int> allowed_cpus();

// Keeps the calling thread, and any that it starts from now on, to these.
Status run_on(const std::vector<int>& cpus);

// The same for all that are allowed but these. Does nothing if that would leave none.
Status stay_off(const std::vector<int>& cpus);

// "2,4-6" -> 2, 4, 5, 6. Each must be allowed. An empty text gives none.
Result<std::vector<int>> parse_cpus(std::string_view text);

}  // namespace ganglion::nic
