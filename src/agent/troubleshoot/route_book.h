#pragma once

#include <map>
#include <span>

#include "nic/device/route.h"

namespace ganglion::agent {

// The route that traffic takes, and another that it could.
struct Ways {
  std::optional<nic::Route> current;
  std::vector<nic::Route> detours;  // Best first.
};

// `routes` are in the kernel's order of preference.
Ways ways_to(const nic::Prefix& destination, std::span<const nic::Route> routes);

// The routes to the addresses that were last asked about. A full Internet table takes seconds to
// read, so reading is kept to a twentieth of the time.
class RouteBook {
 public:
  void refresh(std::vector<nic::Address> addresses, int64_t now);
  Ways to(nic::Address address) const { return ways_to(nic::Prefix(address), routes_); }
  // For each route through a gateway on the interface. It reads the table anew.
  static std::vector<Ways> through(const std::string& interface);

 private:
  std::vector<nic::Address> addresses_;  // Sorted.
  std::vector<nic::Route> routes_;
  int64_t read_at_ = 0;
  int64_t rest_ = 0;
};

}  // namespace ganglion::agent
