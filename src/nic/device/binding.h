#pragma once

#include "nic/device/pci.h"

namespace ganglion::nic {

constexpr std::string_view kVfioDriver = "vfio-pci";

// Hands a device to vfio-pci, for DPDK. Refuses one that is in use. If the hand-over fails, the
// device goes back to the kernel's driver. Succeeds if the device is bound already.
Status bind_vfio(const Sysfs& sysfs, const Device& device);

// Gives it back to the kernel's driver. Refuses one that a process has open.
Status unbind_vfio(const Sysfs& sysfs, const Device& device);

}  // namespace ganglion::nic
