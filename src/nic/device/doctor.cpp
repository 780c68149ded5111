#include "nic/device/doctor.h"

#include <sys/socket.h>

#include "base/descriptor.h"
#include "nic/device/pci.h"
#include "nic/port/back_ends.h"
#include "nic/port/cpus.h"
#include "nic/port/xdp_redirect.h"

namespace ganglion::nic {
namespace {

Check check(std::string name, const Status& outcome, std::string success, std::string remedy) {
  if (outcome.ok()) return {std::move(name), true, std::move(success)};
  return {std::move(name), false, outcome.message(), std::move(remedy)};
}

Status require(bool condition, const std::string& otherwise) {
  return condition ? Status() : Status(Code::kUnsupported, otherwise);
}

Status try_socket(int family) {
  if (Descriptor(socket(family, SOCK_RAW | SOCK_CLOEXEC, 0)).valid()) return {};
  return errno_failure("cannot open such a socket");
}

Status try_xdp() {
  GANGLION_TRY(try_socket(AF_XDP));
  return XdpRedirect::load(1).status();
}

void check_device(const Device& device, std::vector<Check>& checks) {
  if (device.bluefield != 0) {
    checks.push_back({"bluefield", true,
                      fmt::format("{} is a BlueField-{}. Offloaded traffic never reaches its Arm "
                                  "cores: watch it through psample or a mirror",
                                  device.address, device.bluefield)});
  }
  if (!device.link || !device.best_link) return;
  const auto rate = [](const PcieLink& link) { return link.gigatransfers * link.width; };
  if (rate(*device.link) >= rate(*device.best_link)) return;
  checks.push_back({"pcie_link", false,
                    fmt::format("{} runs at {:g} GT/s x{}, and could at {:g} GT/s x{}",
                                device.address, device.link->gigatransfers, device.link->width,
                                device.best_link->gigatransfers, device.best_link->width),
                    "move the card to a faster or wider slot"});
}

}  // namespace

std::vector<Check> check_ports() {
  const size_t cpus = allowed_cpus().size();
  return {check("cpus", require(cpus > 1, "packets and the model must share one CPU"),
                fmt::format("{} CPUs, so packets can have one of their own", cpus),
                "give this process a second CPU"),
          check("af_packet", try_socket(AF_PACKET), "any interface can be watched",
                "run as root, or `setcap cap_net_raw+ep` the program"),
          check("af_xdp", try_xdp(), "sockets open and the XDP program loads",
                "run as root, on Linux 5.9 or later with CONFIG_XDP_SOCKETS"),
          check("dpdk", require(is_built_with_dpdk(), "this build has no DPDK"), "built in",
                "install libdpdk-dev and build again"),
          check("psample", open_psample_port("", {}).status(), "tc's samples can be read",
                "run as root, on a kernel with CONFIG_PSAMPLE and CONFIG_NET_ACT_SAMPLE")};
}

std::vector<Check> check_hardware(const Sysfs& sysfs) {
  const uint64_t huge = free_huge_bytes(sysfs);
  const std::string free = fmt::format("{} MiB are free", huge >> 20);
  const size_t groups = sysfs.list("/sys/kernel/iommu_groups").size();
  const std::vector<Device> devices = list_devices(sysfs);
  std::vector<Check> checks{
      check("huge_pages",
            require(huge >= kDpdkHugeBytes, free + ", so DPDK uses ordinary memory, more slowly"),
            free, "`sysctl vm.nr_hugepages=512`"),
      check("iommu", require(groups > 0, "it is off or absent, so no device can go to vfio-pci"),
            fmt::format("{} groups", groups),
            "turn on VT-d, AMD-Vi or the SMMU in the firmware; on Intel, boot with intel_iommu=on"),
      check("vfio_pci", require(sysfs.has("/sys/bus/pci/drivers/vfio-pci"), "it is not loaded"),
            "loaded", "`modprobe vfio-pci`"),
      check("devices", require(!devices.empty(), "there is no PCI network device"),
            fmt::format("{} on PCI; `ganglion devices` lists them", devices.size()),
            "use AF_PACKET, AF_XDP or one of DPDK's virtual devices")};
  for (const Device& device : devices) check_device(device, checks);
  return checks;
}

}  // namespace ganglion::nic
