#include <sys/stat.h>
#include <unistd.h>

#include <fstream>

#include "nic/device/binding.h"
#include "nic/device/doctor.h"
#include "support/helpers.h"

namespace ganglion::nic {
namespace {

using test::fails_with;
using test::must;

// A machine with a BlueField-3, one of its virtual functions, an Intel card and a disk.
class Devices : public ::testing::Test {
 protected:
  static constexpr const char* kCard = "0000:03:00.0";
  static constexpr const char* kFunction = "0000:03:00.2";
  static constexpr const char* kIntel = "0000:1a:00.0";
  static constexpr const char* kDisk = "0000:1b:00.0";

  Devices() {
    add_device(kCard, "0x020000", "0x15b3", "0xa2dc", "mlx5_core");
    add_device(kFunction, "0x020000", "0x15b3", "0x101e", "");
    add_device(kIntel, "0x020000", "0x8086", "0x1572", "i40e");
    add_device(kDisk, "0x010802", "0x144d", "0xa808", "nvme");
    const std::string card = device_path(kCard);
    put(card + "/current_link_speed", "16.0 GT/s PCIe");
    put(card + "/current_link_width", "8");
    put(card + "/max_link_speed", "32.0 GT/s PCIe");
    put(card + "/max_link_width", "16");
    put(card + "/numa_node", "1");
    put(card + "/sriov_totalvfs", "16");
    link(card + "/virtfn0", std::string("../") + kFunction);
    link(device_path(kFunction) + "/physfn", std::string("../") + kCard);
    add_interface("p0", kCard, "p0");
    add_interface("pf0hpf", kCard, "c1pf0");
    add_interface("pf0vf0", "virtual", "pf0vf0");
    add_interface("pf1vf0", "virtual", "pf1vf0");
    add_interface("ens1", kIntel, "");
    put("/sys/kernel/iommu_groups/9/devices/" + std::string(kIntel), "");
    link(device_path(kIntel) + "/iommu_group", "../../../../kernel/iommu_groups/9");
    put("/sys/bus/pci/drivers/vfio-pci/bind", "");
    put("/sys/bus/pci/drivers_probe", "");
    put("/usr/share/misc/pci.ids",
        "# names\n8086  Intel Corporation\n# note\n\t1571  Other\n\t\t8086 1572  Sub\n\t1572  "
        "X710\n"
        "8087  Next\n\t101e  Wrong");
  }

  void make_parents(const std::string& path) const {
    for (size_t slash = 0; (slash = path.find('/', slash + 1)) != std::string::npos;) {
      mkdir(sysfs_.full(path.substr(0, slash)).c_str(), 0700);
    }
  }
  void put(const std::string& path, const std::string& text) const {
    make_parents(path);
    std::ofstream(sysfs_.full(path)) << text << '\n';
  }
  void link(const std::string& path, const std::string& target) const {
    make_parents(path);
    remove(path);
    ASSERT_EQ(symlink(target.c_str(), sysfs_.full(path).c_str()), 0);
  }
  void remove(const std::string& path) const { std::remove(sysfs_.full(path).c_str()); }

  void set_driver(const std::string& address, const std::string& driver) const {
    put("/sys/bus/pci/drivers/" + driver + "/unbind", "");
    link(device_path(address) + "/driver", "../../drivers/" + driver);
  }
  void add_device(const std::string& address, const char* kind, const char* vendor, const char* id,
                  const std::string& driver) const {
    const std::string path = device_path(address);
    put(path + "/class", kind);
    put(path + "/vendor", vendor);
    put(path + "/device", id);
    put(path + "/numa_node", "-1");
    put(path + "/current_link_speed", "Unknown");
    put(path + "/driver_override", "(null)");
    if (!driver.empty()) set_driver(address, driver);
  }
  void add_interface(const std::string& name, const std::string& owner, const char* port) const {
    const std::string place = "devices/" + owner + "/net/" + name;
    put("/sys/" + place + "/flags", "0x1002");
    put("/sys/" + place + "/phys_port_name", port);
    put("/sys/" + place + "/phys_switch_id", "c0ffee");
    for (const char* queue : {"rx-0", "rx-1", "tx-0"})
      put("/sys/" + place + "/queues/" + queue, "");
    link("/sys/class/net/" + name, "../../" + place);
  }

  Status bind(const std::string& name) const {
    return bind_vfio(sysfs_, must(find_device(sysfs_, name)));
  }

  test::TempDir dir_;
  Sysfs sysfs_{dir_.path()};
};

TEST_F(Devices, AreListedWithTheirLinksFunctionsAndRepresentors) {
  const std::vector<Device> devices = list_devices(sysfs_);
  ASSERT_EQ(devices.size(), 3U);
  const Device& card = devices[0];
  EXPECT_EQ(card.name, "NVIDIA BlueField-3");
  EXPECT_EQ(card.driver, "mlx5_core");
  EXPECT_EQ(card.link->gigatransfers, 16);
  EXPECT_EQ(card.best_link->width, 16);
  EXPECT_EQ(card.numa_node, 1);
  EXPECT_EQ(card.max_virtual_functions, 16U);
  EXPECT_EQ(card.virtual_functions, std::vector<std::string>{kFunction});
  std::string interfaces;
  for (const DeviceInterface& interface : card.interfaces) {
    interfaces += fmt::format("{} {} {}/{};", interface.name, interface.is_representor,
                              interface.receive_queues, interface.send_queues);
  }
  EXPECT_EQ(interfaces, "p0 false 2/1;pf0hpf true 2/1;pf0vf0 true 2/1;");

  EXPECT_EQ(devices[1].physical_function, kCard);
  EXPECT_EQ(devices[1].name, "");
  EXPECT_EQ(devices[2].name, "Intel Corporation X710");
  EXPECT_FALSE(devices[2].link || devices[2].numa_node);
  put(device_path(kCard) + "/device", "0xa2d6");
  EXPECT_EQ(must(find_device(sysfs_, "pf0hpf")).bluefield, 2);
  EXPECT_EQ(must(find_device(sysfs_, "1A:00.0")).address, kIntel);
  EXPECT_TRUE(fails_with(find_device(sysfs_, kDisk).status(), "not a PCI network device"));
}

TEST_F(Devices, BindingRefusesBeforeItChangesAnything) {
  EXPECT_TRUE(fails_with(bind(kCard), "DPDK works through mlx5_core"));
  EXPECT_TRUE(fails_with(bind(kFunction), "no IOMMU"));
  put("/sys/kernel/iommu_groups/9/devices/" + std::string(kDisk), "");
  EXPECT_TRUE(fails_with(bind("ens1"), "which nvme drives"));
  remove("/sys/bus/pci/drivers/vfio-pci/bind");
  remove("/sys/bus/pci/drivers/vfio-pci");
  EXPECT_TRUE(fails_with(bind("ens1"), "modprobe vfio-pci"));
  link(device_path(kIntel) + "/virtfn0", "../0000:1a:02.0");
  EXPECT_TRUE(fails_with(bind("ens1"), "it has virtual functions"));
  remove(device_path(kIntel) + "/virtfn0");
  put("/sys/class/net/ens1/flags", "0x1003");
  EXPECT_TRUE(fails_with(bind("ens1"), "ens1 is up"));
  link("/sys/class/net/ens1/upper_bond0", "../bond0");
  EXPECT_TRUE(fails_with(bind("ens1"), "ens1 carries bond0"));
  remove("/sys/class/net/ens1");
  EXPECT_TRUE(fails_with(bind(kIntel), "not in this namespace"));
  EXPECT_TRUE(fails_with(unbind_vfio(sysfs_, must(find_device(sysfs_, kIntel))), "not bound"));

  EXPECT_EQ(sysfs_.text(device_path(kIntel) + "/driver_override"), "(null)");
  EXPECT_EQ(sysfs_.text("/sys/bus/pci/drivers/i40e/unbind"), "");
}

// Plain files change no driver, which is how a refusal by vfio-pci looks.
TEST_F(Devices, AFailedBindingIsUndone) {
  EXPECT_TRUE(fails_with(bind("ens1"), "did not take it; dmesg says why. Its driver is now i40e"));
  EXPECT_EQ(sysfs_.text("/sys/bus/pci/drivers/i40e/unbind"), kIntel);
  EXPECT_EQ(sysfs_.text(device_path(kIntel) + "/driver_override"), "");
}

TEST_F(Devices, UnbindingLetsTheKernelChoose) {
  set_driver(kIntel, "vfio-pci");
  must(bind(kIntel));
  must(unbind_vfio(sysfs_, must(find_device(sysfs_, kIntel))));
  EXPECT_EQ(sysfs_.text("/sys/bus/pci/drivers/vfio-pci/unbind"), kIntel);
  EXPECT_EQ(sysfs_.text("/sys/bus/pci/drivers_probe"), kIntel);
  EXPECT_EQ(sysfs_.text(device_path(kIntel) + "/driver_override"), "");
}

TEST_F(Devices, TheDoctorNamesARemedyForEachLack) {
  const auto summary = [&] {
    std::string text;
    for (const Check& check : check_hardware(sysfs_)) {
      EXPECT_EQ(check.ok, check.remedy.empty()) << check.name;
      text += (check.ok ? "+" : "-") + check.name;
    }
    return text;
  };
  EXPECT_EQ(summary(), "-huge_pages+iommu+vfio_pci+devices+bluefield-pcie_link");
  put("/sys/kernel/mm/hugepages/hugepages-524288kB/free_hugepages", "1");
  put(device_path(kCard) + "/current_link_speed", "32.0 GT/s PCIe");
  put(device_path(kCard) + "/current_link_width", "16");
  EXPECT_EQ(summary(), "+huge_pages+iommu+vfio_pci+devices+bluefield");
}

}  // namespace
}  // namespace ganglion::nic
