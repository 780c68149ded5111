#include "nic/device/pci.h"

#include <net/if.h>

#include <algorithm>

#include "base/file.h"
#include "base/text.h"

namespace ganglion::nic {
namespace {

constexpr int kNetworkClass = 0x02;
constexpr uint16_t kMellanox = 0x15b3;

// By the identity of the ConnectX that each has built in.
int bluefield_generation(const Device& device) {
  if (device.vendor_id != kMellanox) return 0;
  return device.device_id == 0xa2d6 ? 2 : device.device_id == 0xa2dc ? 3 : 0;
}

std::string read_pci_names(const Sysfs& sysfs) {
  for (const char* path : {"/usr/share/misc/pci.ids", "/usr/share/hwdata/pci.ids"}) {
    if (auto names = read_file(sysfs.full(path), 16 << 20); names.ok()) return *std::move(names);
  }
  return "";
}

// In pci.ids, a vendor's line is followed by its devices' lines, which start with a tab.
std::string name_of(const Device& device, std::string_view names) {
  if (device.bluefield != 0) return fmt::format("NVIDIA BlueField-{}", device.bluefield);
  const std::string vendor = fmt::format("{:04x}  ", device.vendor_id);
  const std::string product = fmt::format("\t{:04x}  ", device.device_id);
  std::string name;
  for (size_t start = names.find("\n" + vendor); start < names.size();) {
    const std::string_view line = names.substr(start + 1, names.find('\n', start + 1) - start - 1);
    start += line.size() + 1;
    if (name.empty()) {
      name = line.substr(vendor.size());
    } else if (line.starts_with(product)) {
      return fmt::format("{} {}", name, line.substr(product.size()));
    } else if (!line.starts_with('\t') && !line.starts_with('#')) {
      break;
    }
  }
  return name;
}

std::optional<PcieLink> read_link(const Sysfs& sysfs, const std::string& stem) {
  const double speed = std::strtod(sysfs.text(stem + "_link_speed").c_str(), nullptr);
  const int64_t width = sysfs.number(stem + "_link_width").value_or(0);
  if (speed <= 0 || width <= 0) return std::nullopt;
  return PcieLink{speed, static_cast<int>(width)};
}

Device read_device(const Sysfs& sysfs, const std::string& address, std::string_view names) {
  const std::string path = device_path(address) + "/";
  Device device{.address = address,
                .vendor_id = static_cast<uint16_t>(sysfs.number(path + "vendor").value_or(0)),
                .device_id = static_cast<uint16_t>(sysfs.number(path + "device").value_or(0)),
                .driver = sysfs.link_name(path + "driver"),
                .link = read_link(sysfs, path + "current"),
                .best_link = read_link(sysfs, path + "max"),
                .iommu_group = sysfs.link_name(path + "iommu_group"),
                .physical_function = sysfs.link_name(path + "physfn")};
  device.bluefield = bluefield_generation(device);
  device.name = name_of(device, names);
  if (const int64_t node = sysfs.number(path + "numa_node").value_or(-1); node >= 0) {
    device.numa_node = node;
  }
  device.max_virtual_functions = sysfs.number(path + "sriov_totalvfs").value_or(0);
  for (const std::string& function : sysfs.list(path, "virtfn")) {
    device.virtual_functions.push_back(sysfs.link_name(path + function));
  }
  return device;
}

DeviceInterface read_interface(const Sysfs& sysfs, const std::string& name) {
  const std::string path = "/sys/class/net/" + name + "/";
  DeviceInterface interface {
    .name = name, .port_name = sysfs.text(path + "phys_port_name"),
    .is_up = (sysfs.number(path + "flags").value_or(0) & IFF_UP) != 0,
    .receive_queues = sysfs.list(path + "queues", "rx-").size(),
    .send_queues = sysfs.list(path + "queues", "tx-").size()
  };
  // The uplink is "p0". The others are "pf0", "pf0vf1" or "pf0sf2", perhaps after a controller.
  interface.is_representor = interface.port_name.find("pf") != std::string::npos;
  constexpr std::string_view kUpper = "upper_";
  for (const std::string& upper : sysfs.list(path, kUpper)) {
    interface.users.push_back(upper.substr(kUpper.size()));
  }
  return interface;
}

void add_interfaces(const Sysfs& sysfs, std::vector<Device>& devices) {
  const auto switch_of = [&](const DeviceInterface& interface) {
    return sysfs.text("/sys/class/net/" + interface.name + "/phys_switch_id");
  };
  std::vector<DeviceInterface> orphans;
  for (const std::string& name : sysfs.list("/sys/class/net")) {
    const std::string place = sysfs.link("/sys/class/net/" + name);
    const auto owner = std::find_if(devices.begin(), devices.end(), [&](const Device& device) {
      return place.find("/" + device.address + "/") != std::string::npos;
    });
    (owner == devices.end() ? orphans : owner->interfaces).push_back(read_interface(sysfs, name));
  }
  // Older kernels make representors virtual devices. One belongs with the uplink of its switch
  // and function: "pf1vf0" with "p1".
  for (const DeviceInterface& orphan : orphans) {
    if (!orphan.is_representor) continue;
    const std::string uplink = fmt::format(
        "p{}", std::strtol(&orphan.port_name[orphan.port_name.find("pf") + 2], nullptr, 10));
    for (Device& device : devices) {
      if (std::any_of(device.interfaces.begin(), device.interfaces.end(), [&](const auto& own) {
            return own.port_name == uplink && switch_of(own) == switch_of(orphan);
          })) {
        device.interfaces.push_back(orphan);
      }
    }
  }
}

}  // namespace

std::string device_path(const std::string& address) { return "/sys/bus/pci/devices/" + address; }

std::vector<Device> list_devices(const Sysfs& sysfs) {
  const std::string names = read_pci_names(sysfs);
  std::vector<Device> devices;
  for (const std::string& address : sysfs.list("/sys/bus/pci/devices")) {
    if (sysfs.number(device_path(address) + "/class").value_or(0) >> 16 == kNetworkClass) {
      devices.push_back(read_device(sysfs, address, names));
    }
  }
  add_interfaces(sysfs, devices);
  return devices;
}

Result<Device> find_device(const Sysfs& sysfs, const std::string& name) {
  const std::string address = ascii_lowercase(name);
  for (Device& device : list_devices(sysfs)) {
    if (device.address == address || device.address == "0000:" + address ||
        std::any_of(device.interfaces.begin(), device.interfaces.end(),
                    [&](const DeviceInterface& interface) { return interface.name == name; })) {
      return std::move(device);
    }
  }
  return failure(Code::kNotFound, "'{}' is not a PCI network device; `ganglion devices` lists them",
                 name);
}

}  // namespace ganglion::nic
