#include "nic/device/interface.h"

#include <linux/ethtool.h>
#include <linux/rtnetlink.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <sys/ioctl.h>

#include <algorithm>

#include "base/descriptor.h"
#include "nic/device/link_speed.h"
#include "nic/device/netlink.h"

namespace ganglion::nic {
namespace {

Interface decode_link(Bytes message) {
  const auto header = leading<ifinfomsg>(message);
  Interface link{.index = header.ifi_index,
                 .is_up = (header.ifi_flags & IFF_UP) != 0,
                 .is_loopback = header.ifi_type == ARPHRD_LOOPBACK};
  link.is_ethernet = link.is_loopback || header.ifi_type == ARPHRD_ETHER;
  bool parent_is_a_peer = false;
  for_each_attribute(after(message, sizeof header), [&](int type, Bytes value) {
    if (type == IFLA_IFNAME) link.name = text_of(value);
    if (type == IFLA_ADDRESS) link.mac = leading<Mac>(value);
    if (type == IFLA_MTU) link.mtu = leading<uint32_t>(value);
    if (type == IFLA_MASTER) link.has_master = true;
    if (type == IFLA_LINK) link.parent = leading<int>(value);
    if (type == IFLA_LINK_NETNSID) parent_is_a_peer = true;
    if (type == IFLA_LINKINFO) {
      for_each_attribute(value, [&](int inner, Bytes kind) {
        if (inner == IFLA_INFO_KIND && text_of(kind) == "veth") parent_is_a_peer = true;
      });
    }
    if (type == IFLA_STATS64) {
      const auto counts = leading<rtnl_link_stats64>(value);
      link.received = counts.rx_packets;
      link.sent = counts.tx_packets;
      link.missed = counts.rx_missed_errors;
      link.damaged = counts.rx_crc_errors + counts.rx_frame_errors + counts.rx_length_errors;
    }
  });
  if (parent_is_a_peer) link.parent = 0;
  return link;
}

// Index 0 means all.
Result<std::vector<Interface>> read_links(int index) {
  GANGLION_ASSIGN(Netlink netlink, Netlink::open(NETLINK_ROUTE));
  const ifinfomsg header{.ifi_index = index};
  std::vector<Interface> links;
  GANGLION_TRY(netlink.ask({RTM_GETLINK, index == 0, bytes_of(header)},
                           [&](Bytes reply) { links.push_back(decode_link(reply)); }));
  return links;
}

// Leaves out link-local IPv6 addresses, which every interface that is up has.
Result<std::vector<Address>> addresses_of(const Interface& interface) {
  GANGLION_ASSIGN(Netlink netlink, Netlink::open(NETLINK_ROUTE));
  std::vector<Address> addresses;
  const ifaddrmsg all{};
  GANGLION_TRY(netlink.ask({RTM_GETADDR, true, bytes_of(all)}, [&](Bytes reply) {
    const auto header = leading<ifaddrmsg>(reply);
    if (static_cast<int>(header.ifa_index) != interface.index) return;
    for_each_attribute(after(reply, sizeof header), [&](int type, Bytes value) {
      if (type == IFA_LOCAL && value.size() == 4) {
        addresses.push_back(Address::v4(load_be32(value.data())));
      } else if (type == IFA_ADDRESS && value.size() == 16 && header.ifa_scope != RT_SCOPE_LINK) {
        addresses.push_back({load_be64(value.data()), load_be64(&value[8])});
      }
    });
  }));
  return addresses;
}

bool ethtool(const std::string& interface, void* command) {
  const Descriptor socket(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ifreq request{};
  interface.copy(request.ifr_name, IFNAMSIZ - 1);
  request.ifr_data = static_cast<char*>(command);
  return ioctl(socket.get(), SIOCETHTOOL, &request) == 0;
}

}  // namespace

Result<Interface> find_interface(const std::string& name) {
  const auto index = static_cast<int>(if_nametoindex(name.c_str()));
  if (index == 0) return failure(Code::kNotFound, "there is no interface '{}'", name);
  return refreshed({name, index});
}

Result<Interface> refreshed(const Interface& interface) {
  const auto links = read_links(interface.index);
  GANGLION_TRY(links.status().within(interface.name));
  if (links->empty()) return failure(Code::kNotFound, "{} is gone", interface.name);
  return links->front();
}

Result<std::string> use_of(const Interface& interface) {
  if (interface.has_master) return std::string("it is part of a bridge or bond");
  GANGLION_ASSIGN(const auto addresses, addresses_of(interface));
  if (!addresses.empty()) return "it has the address " + addresses.front().to_string();
  GANGLION_ASSIGN(const auto links, read_links(0));
  for (const Interface& link : links) {
    if (link.parent == interface.index && link.is_up) return link.name + " is stacked on it";
  }
  return std::string();
}

Result<std::vector<Statistic>> ethtool_statistics(const std::string& interface) {
  ethtool_drvinfo driver{.cmd = ETHTOOL_GDRVINFO};
  std::vector<Statistic> statistics;
  if (!ethtool(interface, &driver)) {
    if (errno == EOPNOTSUPP) return statistics;
    return errno_failure("cannot read the counters of " + interface);
  }
  if (driver.n_stats == 0) return statistics;

  // The kernel writes as many as there are by then, whatever the room, and queues can be added.
  const size_t room = size_t{driver.n_stats} + 16384;
  std::vector<uint32_t> names(3 + room * ETH_GSTRING_LEN / 4);
  names[0] = ETHTOOL_GSTRINGS;
  names[1] = ETH_SS_STATS;
  std::vector<uint64_t> values(1 + room);
  values[0] = ETHTOOL_GSTATS;
  if (!ethtool(interface, names.data()) || !ethtool(interface, values.data())) {
    return errno_failure("cannot read the counters of " + interface);
  }
  const auto* text = reinterpret_cast<const uint8_t*>(&names[3]);
  for (size_t index = 0; index < std::min<size_t>(names[2], values[0] >> 32); ++index) {
    statistics.push_back(
        {text_of({text + index * ETH_GSTRING_LEN, ETH_GSTRING_LEN}), values[1 + index]});
  }
  return statistics;
}

double link_speed(const std::string& interface) {
  ethtool_cmd settings{.cmd = ETHTOOL_GSET};
  if (!ethtool(interface, &settings)) return 0;
  const uint32_t megabits = ethtool_cmd_speed(&settings);
  return megabits == static_cast<uint32_t>(SPEED_UNKNOWN) ? 0 : megabits * 1e6;
}

size_t receive_queue_count(const std::string& interface) {
  ethtool_channels channels{.cmd = ETHTOOL_GCHANNELS};
  if (!ethtool(interface, &channels)) return 1;
  return std::max(channels.combined_count + channels.rx_count, 1U);
}

bool merges_packets(const std::string& interface) {
  ethtool_value gro{.cmd = ETHTOOL_GGRO};
  ethtool_value flags{.cmd = ETHTOOL_GFLAGS};
  return (ethtool(interface, &gro) && gro.data != 0) ||
         (ethtool(interface, &flags) && (flags.data & ETH_FLAG_LRO) != 0);
}

}  // namespace ganglion::nic
