#include "nic/device/binding.h"

#include <fcntl.h>

#include <cerrno>

#include "base/descriptor.h"

namespace ganglion::nic {
namespace {

Status check_unused(const Device& device) {
  for (const DeviceInterface& interface : device.interfaces) {
    if (!interface.users.empty()) {
      return invalid("it is in use: {} carries {}", interface.name, interface.users.front());
    }
    if (interface.is_up) return invalid("it is in use: {} is up", interface.name);
  }
  if (!device.virtual_functions.empty()) return invalid("it is in use: it has virtual functions");
  // sysfs shows only this namespace's interfaces.
  if (!device.driver.empty() && device.interfaces.empty()) {
    return invalid("it may be in use: {} drives it, but its interface is not in this namespace",
                   device.driver);
  }
  return {};
}

// VFIO opens a group only if no other member has a driver that does its own DMA.
Status check_group(const Sysfs& sysfs, const Device& device) {
  if (device.iommu_group.empty()) {
    return failure(Code::kUnsupported, "it is behind no IOMMU; see `ganglion doctor`");
  }
  for (const std::string& member :
       sysfs.list(device_path(device.address) + "/iommu_group/devices")) {
    const std::string driver = sysfs.link_name(device_path(member) + "/driver");
    const bool is_network = sysfs.number(device_path(member) + "/class").value_or(0) >> 16 == 2;
    // Another port of the same card can be bound next.
    if (is_network || driver.empty() || driver == kVfioDriver || driver == "pcieport" ||
        driver == "pci-stub") {
      continue;
    }
    return invalid("it shares IOMMU group {} with {}, which {} drives", device.iommu_group, member,
                   driver);
  }
  return {};
}

// With no name, the kernel chooses the driver.
Status change_driver(const Sysfs& sysfs, const std::string& address, std::string_view driver) {
  const std::string path = device_path(address);
  GANGLION_TRY(sysfs.write(path + "/driver_override", std::string(driver)));
  if (sysfs.has(path + "/driver")) GANGLION_TRY(sysfs.write(path + "/driver/unbind", address));
  return sysfs.write("/sys/bus/pci/drivers_probe", address);
}

}  // namespace

Status bind_vfio(const Sysfs& sysfs, const Device& device) {
  if (device.driver == kVfioDriver) return {};
  if (device.driver == "mlx5_core" || device.driver == "mlx4_core") {
    return invalid("DPDK works through {}, so use dpdk:{} as it is", device.driver, device.address);
  }
  GANGLION_TRY(check_unused(device));
  if (!sysfs.has("/sys/bus/pci/drivers/vfio-pci")) {
    return failure(Code::kUnsupported, "vfio-pci is not loaded; run `modprobe vfio-pci`");
  }
  GANGLION_TRY(check_group(sysfs, device));

  const std::string driver_link = device_path(device.address) + "/driver";
  Status changed = change_driver(sysfs, device.address, kVfioDriver);
  if (changed.ok() && sysfs.link_name(driver_link) == kVfioDriver) return {};
  if (changed.ok()) changed = failure(Code::kSystem, "vfio-pci did not take it; dmesg says why");
  (void)sysfs.write(device_path(device.address) + "/driver_override", "");
  (void)sysfs.write("/sys/bus/pci/drivers_probe", device.address);
  const std::string driver = sysfs.link_name(driver_link);
  return failure(changed.code(), "{}. Its driver is now {}", changed.message(),
                 driver.empty() ? "none" : driver);
}

Status unbind_vfio(const Sysfs& sysfs, const Device& device) {
  if (device.driver != kVfioDriver) return invalid("it is not bound to vfio-pci");
  // Unbinding would block until the process let go. A group can be opened only once.
  const std::string group = sysfs.full("/dev/vfio/" + device.iommu_group);
  if (!Descriptor(open(group.c_str(), O_RDWR | O_CLOEXEC)).valid() && errno == EBUSY) {
    return invalid("it is in use: a process has {} open", group);
  }
  return change_driver(sysfs, device.address, "");
}

}  // namespace ganglion::nic
