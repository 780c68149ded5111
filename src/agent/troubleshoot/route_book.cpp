#include "agent/troubleshoot/route_book.h"

#include <algorithm>

#include "base/stopwatch.h"
#include "nic/frame.h"

namespace ganglion::agent {

Ways ways_to(const nic::Prefix& destination, std::span<const nic::Route> routes) {
  constexpr size_t kMostDetours = 2;
  Ways ways;
  for (const nic::Route& route : routes) {
    if (!route.destination.contains(destination)) continue;
    if (!ways.current) {
      ways.current = route;
      // No router has a better way to this machine, or to its neighbour.
      if (route.is_local || (!route.gateway && !destination.is_host())) break;
      continue;
    }
    const auto leads_alike = [&](const nic::Route& other) {
      return other.interface == route.interface && other.gateway == route.gateway;
    };
    // A default route seldom knows the way into a network that has a route of its own.
    const bool is_mere_default =
        route.destination != ways.current->destination &&
        route.destination.bits() == (destination.is_v4() ? nic::Prefix::kV4Offset : 0);
    if (route.has_carrier && !is_mere_default && !leads_alike(*ways.current) &&
        ways.detours.size() < kMostDetours &&
        std::none_of(ways.detours.begin(), ways.detours.end(), leads_alike)) {
      ways.detours.push_back(route);
    }
  }
  return ways;
}

void RouteBook::refresh(std::vector<nic::Address> addresses, int64_t now) {
  constexpr int64_t kRoutesStayGood = 5 * nic::kSecond;
  std::sort(addresses.begin(), addresses.end());
  addresses.erase(std::unique(addresses.begin(), addresses.end()), addresses.end());
  const bool knows_all =
      std::includes(addresses_.begin(), addresses_.end(), addresses.begin(), addresses.end());
  if (addresses.empty() || now - read_at_ < std::max(rest_, knows_all ? kRoutesStayGood : 0))
    return;
  const Stopwatch stopwatch;
  auto routes = nic::read_routes([&](const nic::Prefix& prefix) {
    const auto next = std::lower_bound(addresses.begin(), addresses.end(), prefix.first());
    // IPv4 addresses sort inside ::/0, ahead of the IPv6 ones.
    return prefix.bits() == 0 || (next != addresses.end() && prefix.contains(*next));
  });
  read_at_ = now;
  rest_ = static_cast<int64_t>(20 * stopwatch.seconds() * nic::kSecond);
  if (!routes.ok()) return;
  routes_ = *std::move(routes);
  addresses_ = std::move(addresses);
}

std::vector<Ways> RouteBook::through(const std::string& interface) {
  const auto routes = nic::read_routes([](const nic::Prefix&) { return true; });
  std::vector<Ways> found;
  // With only a part of the table, a rule could capture a longer prefix that was not read.
  if (!routes.ok() || routes->size() == nic::kMaxRoutesRead) return found;
  for (const nic::Route& route : *routes) {
    if (route.interface != interface || !route.gateway) continue;
    Ways ways = ways_to(route.destination, *routes);
    if (ways.current == route && !ways.detours.empty()) found.push_back(std::move(ways));
  }
  return found;
}

}  // namespace ganglion::agent
