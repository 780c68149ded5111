#pragma once

#include <functional>
#include <vector>

#include "nic/address.h"
#include "nic/bytes.h"

namespace ganglion::nic {

// One way to a prefix. A multipath route is one of these for each of its next hops.
struct Route {
  Prefix destination;
  std::optional<Address> gateway;  // Empty on the link itself.
  std::string interface;
  uint32_t metric = 0;
  bool is_local = false;  // To this machine's own address.
  bool has_carrier = true;

  bool operator==(const Route&) const = default;
};

// The address in a netlink attribute, of either family.
std::optional<Address> routed_address(Bytes value);

constexpr size_t kMaxRoutesRead = 4096;

// The routes of the main and local tables that `wants` takes, IPv4 and IPv6, in the order in which
// the kernel prefers them: longest prefix, then lowest metric. It reads the whole table.
Result<std::vector<Route>> read_routes(const std::function<bool(const Prefix&)>& wants);

}  // namespace ganglion::nic
