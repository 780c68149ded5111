#pragma once

#include <string>
#include <vector>

#include "nic/device/sysfs.h"

namespace ganglion::nic {

struct Check {
  std::string name;
  bool ok = false;
  std::string finding;
  std::string remedy;  // Empty if ok.
};

// Tries each way of getting packets, on no interface.
std::vector<Check> check_ports();

// What sysfs says of huge pages, the IOMMU, vfio-pci and the network devices.
std::vector<Check> check_hardware(const Sysfs& sysfs);

}  // namespace ganglion::nic
