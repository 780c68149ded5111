#include <memory>

#include "base/json_text.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/report/port_report.h"
#include "cli/report/sections.h"
#include "nic/device/binding.h"
#include "nic/device/qdisc.h"

namespace ganglion::cli::devices_command {
namespace {

using nic::Device;

struct Options {
  std::string device;
  std::string root;
  bool json = false;
};

std::string describe(const std::optional<nic::PcieLink>& link) {
  return link ? fmt::format("{:g} GT/s x{}", link->gigatransfers, link->width) : "unknown";
}

std::string describe(const nic::DeviceInterface& interface) {
  return fmt::format("{}{}: {}; queues: {} to receive, {} to send", printable(interface.name),
                     interface.port_name.empty() ? "" : " (" + printable(interface.port_name) + ")",
                     interface.is_up ? "up" : "down", interface.receive_queues,
                     interface.send_queues);
}

std::string as_text(const Device& device) {
  std::string out = fmt::format("{}  {} [{:04x}:{:04x}]\n", device.address,
                                device.name.empty() ? "Network device" : printable(device.name),
                                device.vendor_id, device.device_id);
  add_section(out, "Driver", {device.driver.empty() ? "none" : device.driver});
  const std::string link = describe(device.link);
  const std::string best = describe(device.best_link);
  add_section(out, "PCIe", {link == best ? link : fmt::format("{}, of {}", link, best)});
  if (device.numa_node) add_section(out, "NUMA", {fmt::format("node {}", *device.numa_node)});
  if (!device.iommu_group.empty()) add_section(out, "IOMMU", {"group " + device.iommu_group});
  std::vector<std::string> ports;
  std::vector<std::string> representors;
  for (const nic::DeviceInterface& interface : device.interfaces) {
    (interface.is_representor ? representors : ports).push_back(describe(interface));
  }
  add_section(out, "Ports", ports);
  add_section(out, "Reps", representors);
  if (device.max_virtual_functions > 0) {
    add_section(out, "SR-IOV",
                wrapped(fmt::format("{} of {} virtual functions{}{}",
                                    device.virtual_functions.size(), device.max_virtual_functions,
                                    device.virtual_functions.empty() ? "" : ": ",
                                    joined(device.virtual_functions, ", "))));
  }
  if (!device.physical_function.empty()) {
    add_section(out, "SR-IOV", {"a virtual function of " + device.physical_function});
  }
  return out;
}

std::string as_json(const std::optional<nic::PcieLink>& link) {
  if (!link) return "null";
  return JsonObject().add("gt_per_second", link->gigatransfers).add("width", link->width).str();
}

std::string text_or_null(const std::string& text) {
  return text.empty() ? "null" : json_string(text);
}

std::string as_json(const Device& device) {
  std::vector<std::string> interfaces;
  interfaces.reserve(device.interfaces.size());
  for (const nic::DeviceInterface& interface : device.interfaces) {
    interfaces.push_back(JsonObject()
                             .add("name", interface.name)
                             .raw("port_name", text_or_null(interface.port_name))
                             .add("representor", interface.is_representor)
                             .add("up", interface.is_up)
                             .add("receive_queues", interface.receive_queues)
                             .add("send_queues", interface.send_queues)
                             .str());
  }
  return JsonObject()
      .add("address", device.address)
      .add("id", fmt::format("{:04x}:{:04x}", device.vendor_id, device.device_id))
      .raw("name", text_or_null(device.name))
      .raw("bluefield", device.bluefield == 0 ? "null" : std::to_string(device.bluefield))
      .raw("driver", text_or_null(device.driver))
      .raw("link", as_json(device.link))
      .raw("max_link", as_json(device.best_link))
      .raw("numa_node", device.numa_node ? std::to_string(*device.numa_node) : "null")
      .raw("iommu_group", text_or_null(device.iommu_group))
      .raw("interfaces", json_list(interfaces))
      .add("max_virtual_functions", device.max_virtual_functions)
      .raw("virtual_functions", json_strings(device.virtual_functions))
      .raw("physical_function", text_or_null(device.physical_function))
      .str();
}

Status list(const Options& options) {
  const nic::Sysfs sysfs(options.root);
  if (!sysfs.has("/sys/class")) return invalid("there is no sysfs at {}", sysfs.full("/sys"));
  std::vector<std::string> entries;
  for (const Device& device : nic::list_devices(sysfs)) {
    entries.push_back(options.json ? as_json(device) : as_text(device));
  }
  if (options.json) {
    fmt::print("{}\n", JsonObject().raw("devices", json_list(entries)).str());
  } else {
    fmt::print("{}", entries.empty() ? "No PCI network devices.\n" : joined(entries, "\n"));
  }
  return {};
}

Status change_driver(const Options& options, Status (*change)(const nic::Sysfs&, const Device&)) {
  const nic::Sysfs sysfs;
  GANGLION_ASSIGN(const Device before, nic::find_device(sysfs, options.device));
  GANGLION_TRY(change(sysfs, before).within(before.address));
  GANGLION_ASSIGN(const Device after, nic::find_device(sysfs, before.address));
  fmt::print("{}", as_text(after));
  return {};
}

Status show_statistics(const Options& options) {
  GANGLION_ASSIGN(const nic::Interface interface, nic::find_interface(options.device));
  GANGLION_ASSIGN(const auto statistics, nic::ethtool_statistics(interface.name));
  GANGLION_ASSIGN(const auto queues, nic::read_qdiscs(interface));
  std::vector<nic::Statistic> counts{{"received", interface.received},
                                     {"sent", interface.sent},
                                     {"device_full", interface.missed},
                                     {"damaged", interface.damaged}};
  if (options.json) {
    fmt::print("{}\n", cli::as_json(counts)
                           .add("statistics", cli::as_json(statistics))
                           .raw("queues", cli::as_json(queues))
                           .str());
    return {};
  }
  counts.insert(counts.end(), statistics.begin(), statistics.end());
  for (const auto& [name, value] : counts) {
    fmt::print("{:<34}{:>20}\n", printable(name), with_commas(value));
  }
  for (const nic::QueueReading& queue : queues) {
    fmt::print("{}: {} packets passed, {} dropped, {} waiting ({} bytes)\n", printable(queue.name),
               with_commas(queue.packets), with_commas(queue.drops),
               with_commas(queue.backlog_packets), with_commas(queue.backlog_bytes));
  }
  return {};
}

const Registration kDevices([] {
  const auto options = std::make_shared<Options>();
  return Command{"devices",
                 "List the PCI network devices",
                 {{"--root", "A folder that holds a copy of /sys to read instead", &options->root},
                  {"--json", "Print one JSON object", &options->json}},
                 [options] { return list(*options); }};
});

const Registration kBind([] {
  const auto options = std::make_shared<Options>();
  return Command{"devices bind",
                 "Hand a device that is not in use to vfio-pci, for DPDK",
                 {{"DEVICE", "A PCI address or an interface", &options->device, true}},
                 [options] { return change_driver(*options, nic::bind_vfio); }};
});

const Registration kUnbind([] {
  const auto options = std::make_shared<Options>();
  return Command{"devices unbind",
                 "Give a device back to the kernel's driver",
                 {{"DEVICE", "A PCI address", &options->device, true}},
                 [options] { return change_driver(*options, nic::unbind_vfio); }};
});

const Registration kStats([] {
  const auto options = std::make_shared<Options>();
  return Command{"devices stats",
                 "Show an interface's hardware and queue statistics",
                 {{"INTERFACE", "Any kernel interface", &options->device, true},
                  {"--json", "Print one JSON object", &options->json}},
                 [options] { return show_statistics(*options); }};
});

}  // namespace
}  // namespace ganglion::cli::devices_command
