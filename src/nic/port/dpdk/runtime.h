#pragma once

#include <string>
#include <vector>

#include "base/status.h"

namespace ganglion::nic {

// Starts DPDK's EAL, with no devices, the first time that it is called. Later calls give the same
// answer. Without free huge pages it uses ordinary memory.
Status start_dpdk(const std::vector<std::string>& more_arguments);

// Gives the calling thread caches in DPDK's memory pools, until it ends.
void join_dpdk();

// "what: <text of the error>", for a negative errno.
Status dpdk_failure(std::string_view what, int error);

}  // namespace ganglion::nic
