#include "nic/port/dpdk/pool.h"

#include <rte_errno.h>
#include <rte_malloc.h>
#include <rte_mbuf.h>
#include <rte_mbuf_pool_ops.h>

#include <atomic>

#include "nic/port/dpdk/runtime.h"

namespace ganglion::nic {
namespace {

// DPDK lets no buffer cross a page, so on small pages each would get its own, and all their headers
// would compete for the same cache sets. Devices see virtual addresses here, so crossing is safe.
Pool create_packed(const char* name, size_t count, size_t room) {
  Pool pool(rte_mempool_create_empty(name, count, sizeof(rte_mbuf) + room, kPoolCache,
                                     sizeof(rte_pktmbuf_pool_private), SOCKET_ID_ANY,
                                     RTE_MEMPOOL_F_NO_IOVA_CONTIG),
            rte_mempool_free);
  if (!pool || rte_mempool_set_ops_byname(pool.get(), rte_mbuf_best_mempool_ops(), nullptr) != 0) {
    return nullptr;
  }
  rte_pktmbuf_pool_init(pool.get(), nullptr);
  // One more than are needed, for alignment.
  const size_t bytes = (count + 1) * (pool->header_size + pool->elt_size + pool->trailer_size);
  auto* memory = static_cast<char*>(rte_malloc(name, bytes, 0));
  const auto release = [](rte_mempool_memhdr* /*chunk*/, void* owned) { rte_free(owned); };
  if (memory == nullptr ||
      rte_mempool_populate_iova(pool.get(), memory, reinterpret_cast<uintptr_t>(memory), bytes,
                                release, memory) <= 0) {
    rte_free(memory);
    rte_errno = ENOMEM;
    return nullptr;
  }
  rte_mempool_obj_iter(pool.get(), rte_pktmbuf_init, nullptr);
  return pool;
}

}  // namespace

Result<Pool> create_pool(size_t count, size_t frame_size, int node) {
  static std::atomic<unsigned> pools{0};
  const std::string name = fmt::format("ganglion{}", pools++);
  const size_t room = frame_size + RTE_PKTMBUF_HEADROOM;
  const bool packs = rte_eal_has_hugepages() == 0 && rte_eal_iova_mode() == RTE_IOVA_VA;
  for (const int place : {node, SOCKET_ID_ANY}) {
    const Pool pool =
        packs ? create_packed(name.c_str(), count, room)
              : Pool(rte_pktmbuf_pool_create(name.c_str(), count, kPoolCache, 0, room, place),
                     rte_mempool_free);
    if (pool) return pool;
  }
  return dpdk_failure("cannot allocate buffers; try smaller rings or fewer queues", -rte_errno);
}

}  // namespace ganglion::nic
