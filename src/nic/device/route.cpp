#include "nic/device/route.h"

#include <linux/rtnetlink.h>
#include <net/if.h>

#include <algorithm>
#include <tuple>

#include "nic/device/netlink.h"

namespace ganglion::nic {
namespace {

void add_next_hop(Route route, int index, uint32_t flags, Bytes attributes,
                  std::vector<Route>& routes) {
  for_each_attribute(attributes, [&](int type, Bytes value) {
    if (type == RTA_GATEWAY) route.gateway = routed_address(value);
    if (type == RTA_VIA) route.gateway = routed_address(after(value, sizeof(rtvia)));
  });
  std::array<char, IF_NAMESIZE> name{};
  if (routes.size() == kMaxRoutesRead || if_indextoname(index, name.data()) == nullptr) return;
  route.interface = name.data();
  route.has_carrier = (flags & (RTNH_F_LINKDOWN | RTNH_F_DEAD)) == 0;
  routes.push_back(std::move(route));
}

}  // namespace

std::optional<Address> routed_address(Bytes value) {
  if (value.size() == 4) return Address::v4(load_be32(value.data()));
  if (value.size() == 16) return Address{load_be64(value.data()), load_be64(&value[8])};
  return {};
}

Result<std::vector<Route>> read_routes(const std::function<bool(const Prefix&)>& wants) {
  GANGLION_ASSIGN(Netlink netlink, Netlink::open(NETLINK_ROUTE));
  std::vector<Route> routes;
  const rtmsg all{};
  GANGLION_TRY(netlink.ask({RTM_GETROUTE, true, bytes_of(all)}, [&](Bytes reply) {
    const auto header = leading<rtmsg>(reply);
    const bool is_v4 = header.rtm_family == AF_INET;
    const bool is_local = header.rtm_table == RT_TABLE_LOCAL && header.rtm_type == RTN_LOCAL;
    if ((!is_v4 && header.rtm_family != AF_INET6) || (header.rtm_flags & RTM_F_CLONED) != 0 ||
        (!is_local && (header.rtm_table != RT_TABLE_MAIN || header.rtm_type != RTN_UNICAST))) {
      return;
    }
    Route route{.is_local = is_local};
    Address first = is_v4 ? Address::v4(0) : Address();
    int index = 0;
    Bytes hops;
    const Bytes attributes = after(reply, sizeof header);
    for_each_attribute(attributes, [&](int type, Bytes value) {
      if (type == RTA_DST) first = routed_address(value).value_or(first);
      if (type == RTA_OIF) index = leading<int>(value);
      if (type == RTA_PRIORITY) route.metric = leading<uint32_t>(value);
      if (type == RTA_MULTIPATH) hops = value;
    });
    route.destination = Prefix(first, header.rtm_dst_len + (is_v4 ? Prefix::kV4Offset : 0));
    if (!wants(route.destination)) return;
    if (hops.empty()) return add_next_hop(route, index, header.rtm_flags, attributes, routes);
    while (hops.size() >= sizeof(rtnexthop)) {
      const auto hop = leading<rtnexthop>(hops);
      if (hop.rtnh_len < sizeof hop || hop.rtnh_len > hops.size()) break;
      add_next_hop(route, hop.rtnh_ifindex, hop.rtnh_flags,
                   after(hops.first(hop.rtnh_len), sizeof hop), routes);
      hops = after(hops, RTNH_ALIGN(hop.rtnh_len));
    }
  }));
  std::stable_sort(routes.begin(), routes.end(), [](const Route& a, const Route& b) {
    return std::tuple(!a.is_local, -a.destination.bits(), a.metric) <
           std::tuple(!b.is_local, -b.destination.bits(), b.metric);
  });
  return routes;
}

}  // namespace ganglion::nic
