#pragma once

#include <string>

// What a device's driver says of itself, as ethtool shows it. One that does not answer has none.
namespace ganglion::nic {

std::string driver_of(const std::string& interface);
bool strips_vlan_tags(const std::string& interface);
// Whether `hw-tc-offload` is on.
bool offloads_tc(const std::string& interface);

}  // namespace ganglion::nic
