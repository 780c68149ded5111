#include "nic/device/offload.h"

#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <vector>

#include "base/descriptor.h"

namespace ganglion::nic {
namespace {

bool put_to_driver(const std::string& interface, void* question) {
  const Descriptor control(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ifreq request{};
  interface.copy(request.ifr_name, IFNAMSIZ - 1);
  request.ifr_data = static_cast<char*>(question);
  return control.valid() && ioctl(control.get(), SIOCETHTOOL, &request) == 0;
}

}  // namespace

std::string driver_of(const std::string& interface) {
  ethtool_drvinfo info{.cmd = ETHTOOL_GDRVINFO};
  return put_to_driver(interface, &info) ? info.driver : "";
}

bool strips_vlan_tags(const std::string& interface) {
  ethtool_value flags{.cmd = ETHTOOL_GFLAGS};
  return put_to_driver(interface, &flags) && (flags.data & ETH_FLAG_RXVLAN) != 0;
}

// The answers end in arrays of their own length, so they are read as words.
bool offloads_tc(const std::string& interface) {
  constexpr uint32_t kMaxFeatures = 512;
  constexpr size_t kWordsInName = ETH_GSTRING_LEN / 4;
  std::vector<uint32_t> names{ETHTOOL_GSTRINGS, ETH_SS_FEATURES};
  names.resize(3 + kMaxFeatures * kWordsInName);
  std::vector<uint32_t> states{ETHTOOL_GFEATURES, kMaxFeatures / 32};
  states.resize(2 + kMaxFeatures / 32 * 4);
  if (!put_to_driver(interface, names.data()) || !put_to_driver(interface, states.data()))
    return false;
  for (size_t index = 0; index < names[2]; ++index) {
    const std::string_view name = reinterpret_cast<const char*>(&names[3 + index * kWordsInName]);
    const uint32_t active = states[2 + index / 32 * 4 + 2];
    if (name == "hw-tc-offload") return (active >> index % 32 & 1) != 0;
  }
  return false;
}

}  // namespace ganglion::nic
