#pragma once

#include <memory>

#include "base/status.h"

struct rte_mempool;

namespace ganglion::nic {

using Pool = std::shared_ptr<rte_mempool>;

// Each thread may keep about this many of a pool's buffers to itself.
constexpr unsigned kPoolCache = 256;

// Buffers for frames of `frame_size` bytes, on the NUMA node if it has room.
Result<Pool> create_pool(size_t count, size_t frame_size, int node);

}  // namespace ganglion::nic
