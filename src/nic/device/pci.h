#pragma once

#include <string>
#include <vector>

#include "nic/device/sysfs.h"

namespace ganglion::nic {

struct DeviceInterface {
  std::string name;
  std::string port_name;  // Its place on the device's switch, such as "p0" or "pf0vf1".
  bool is_representor = false;
  bool is_up = false;
  std::vector<std::string> users;  // The bridges, bonds and VLANs on top of it.
  size_t receive_queues = 0;
  size_t send_queues = 0;
};

struct PcieLink {
  double gigatransfers = 0;  // A second, on each lane.
  int width = 0;
};

// A PCI function of the network class.
struct Device {
  std::string address;  // "0000:03:00.0".
  uint16_t vendor_id = 0;
  uint16_t device_id = 0;
  std::string name;
  int bluefield = 0;   // The generation, or 0.
  std::string driver;  // Empty if none.
  std::optional<PcieLink> link;
  std::optional<PcieLink> best_link;
  std::optional<int> numa_node;
  std::string iommu_group;  // Empty if none.
  std::vector<DeviceInterface> interfaces;
  size_t max_virtual_functions = 0;
  std::vector<std::string> virtual_functions;
  std::string physical_function;  // Set if this is a virtual function.
};

// In order of address.
std::vector<Device> list_devices(const Sysfs& sysfs);

// By its address, whose domain may be left out, or by one of its interfaces.
Result<Device> find_device(const Sysfs& sysfs, const std::string& name);

// "/sys/bus/pci/devices/ADDRESS".
std::string device_path(const std::string& address);

}  // namespace ganglion::nic
