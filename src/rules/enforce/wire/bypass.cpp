#include "rules/enforce/wire/bypass.h"

#include "base/process.h"
#include "nic/port/flow_device.h"
#include "rules/enforce/kinds.h"
#include "rules/enforce/nft/table.h"
#include "rules/enforce/printed.h"

namespace ganglion::rules {
namespace {

Result<std::string> kernel_side_of(const nic::Port& port) {
  const auto* device = dynamic_cast<const nic::FlowDevice*>(&port);
  std::string name = device != nullptr ? device->kernel_interface() : "";
  if (device == nullptr && port.interface()) name = port.interface()->name;
  if (!is_plain_name(name)) return invalid("the kernel has no interface for {}", port.name());
  return name;
}

std::string forwarding(const std::string& from, const std::string& to) {
  return fmt::format(
      "chain from_{0} {{ type filter hook ingress device \"{0}\" priority 1000;\n"
      "meta iiftype @alive accept\nfwd to \"{1}\"\n}}\n",
      from, to);
}

}  // namespace

// Each port's file names the table, and the interface if it was we who made that promiscuous.
Result<Bypass> Bypass::arm(const nic::Port& first, const nic::Port& second) {
  GANGLION_ASSIGN(const std::string one, kernel_side_of(first));
  GANGLION_ASSIGN(const std::string other, kernel_side_of(second));
  for (const nic::Port* port : {&first, &second}) {
    GANGLION_ASSIGN(const Place place, Place::of("wire", port->name()));
    GANGLION_TRY(remove(place));
  }
  const std::string table = "netdev ganglion-bypass_" + one;
  for (const auto& [port, name] : {std::pair(&first, one), std::pair(&second, other)}) {
    GANGLION_ASSIGN(const Place place, Place::of("wire", port->name()));
    GANGLION_ASSIGN(const std::string link, run_tool({"ip", "link", "show", "dev", name}));
    const bool was_promiscuous = link.find("PROMISC") != std::string::npos;
    GANGLION_TRY(replace_file(place.file(".bypass"),
                              fmt::format("{}\n{}\n", table, was_promiscuous ? "" : name)));
    GANGLION_TRY(run_tool({"ip", "link", "set", "dev", name, "promisc", "on"}).status());
  }
  GANGLION_TRY(run_nft(fmt::format("add table {0}\ndelete table {0}\ntable {0} {{\n"
                                   "set alive {{ type iface_type; flags timeout; elements = {{ "
                                   "ether timeout 1s }}; }}\n{1}{2}}}",
                                   table, forwarding(one, other), forwarding(other, one)))
                   .status());
  return Bypass(table);
}

Status Bypass::remove(const Place& port) {
  GANGLION_ASSIGN(const std::string text, read_if_there(port.file(".bypass")));
  const std::vector<std::string_view> lines = lines_of(text);
  if (lines.size() < 2) return {};
  GANGLION_TRY(run_nft(fmt::format("add table {0}\ndelete table {0}", lines[0])).status());
  // The interface may have gone.
  if (!lines[1].empty())
    (void)run_tool({"ip", "link", "set", "dev", std::string(lines[1]), "promisc", "off"});
  unlink(port.file(".bypass").c_str());
  return {};
}

Status Bypass::hold_off() const {
  return run_nft(fmt::format("flush set {0} alive\nadd element {0} alive {{ ether timeout 1s }}",
                             table_))
      .status();
}

Status Bypass::engage() const {
  return run_nft(fmt::format("flush set {} alive", table_)).status();
}

}  // namespace ganglion::rules
