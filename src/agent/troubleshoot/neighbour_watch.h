#pragma once

#include <map>
#include <span>

#include "agent/troubleshoot/ledger.h"

namespace ganglion::agent {

// Finds changes of owner in this machine's neighbour table. It knows the owners from before the
// agent started, and those on links that are not watched.
class NeighbourWatch {
 public:
  static constexpr size_t kMaxNeighbours = 4096;

  // Since the last call. Reading is kept to a twentieth of the time.
  std::vector<SliceTally> changes(std::span<const nic::Prefix> protect, int64_t now);

 private:
  struct Neighbour {
    nic::Mac owner{};
    nic::Mac earlier{};
    int64_t changed_at = 0;
    int64_t seen_at = 0;
  };

  std::map<std::pair<int, nic::Address>, Neighbour> neighbours_;  // By interface and address.
  int64_t read_at_ = 0;
  int64_t rest_ = 0;
};

}  // namespace ganglion::agent
