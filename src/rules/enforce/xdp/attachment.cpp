// The XDP back end. The program is attached to the interface itself, and not by a link or a pinned
// file, so it stays when the process ends and is found again through the interface.

#include <bpf/libbpf.h>
#include <linux/ethtool.h>
#include <linux/if_link.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <cstring>

#include "rules/enforce/xdp/program.h"

namespace ganglion::rules {
namespace {

bool ask_driver(const std::string& interface, void* question) {
  const Descriptor control(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ifreq request{};
  interface.copy(request.ifr_name, IFNAMSIZ - 1);
  request.ifr_data = static_cast<char*>(question);
  return control.valid() && ioctl(control.get(), SIOCETHTOOL, &request) == 0;
}

bool strips_vlan_tags(const std::string& interface) {
  ethtool_value flags{.cmd = ETHTOOL_GFLAGS};
  return ask_driver(interface, &flags) && (flags.data & ETH_FLAG_RXVLAN) != 0;
}

bool is_veth(const std::string& interface) {
  ethtool_drvinfo info{.cmd = ETHTOOL_GDRVINFO};
  return ask_driver(interface, &info) && std::string_view(info.driver) == "veth";
}

class Xdp final : public BackEnd {
 public:
  explicit Xdp(nic::Interface interface) : interface_(std::move(interface)) {}

  // Without its tag, a packet of any VLAN would pass for an untagged one.
  std::string cannot_express(const Rule& /*rule*/) override {
    if (!strips_vlan_tags(interface_.name)) return "";
    return fmt::format(
        "a VLAN or its absence while the device strips tags; "
        "run 'ethtool -K {} rxvlan off'",
        interface_.name);
  }

  Result<Holdings> read() override {
    const Result<Attached> ours = attached();
    if (ours.ok()) return ours->program.read();
    if (holds_nothing(ours.status())) return Holdings();
    return ours.status();
  }

  Status apply(const Holdings& /*before*/, const Change& change) override {
    const Result<Attached> ours = attached();
    if (ours.ok()) return ours->program.apply(change);
    if (ours.status().code() != Code::kNotFound) return ours.status().within(interface_.name);
    GANGLION_ASSIGN(const XdpProgram program, XdpProgram::load());
    GANGLION_TRY(program.apply(change));
    const auto attach = [&](uint32_t mode) {
      return bpf_xdp_attach(interface_.index, program.descriptor(),
                            mode | XDP_FLAGS_UPDATE_IF_NOEXIST, nullptr) == 0;
    };
    // In veth's own mode a challenge is lost unless the other end has been prepared for it.
    if ((!is_veth(interface_.name) && attach(XDP_FLAGS_DRV_MODE)) || attach(XDP_FLAGS_SKB_MODE)) {
      return {};
    }
    return errno_failure("cannot attach the XDP program to " + interface_.name);
  }

  Status clear() override {
    const Result<Attached> ours = attached();
    if (!ours.ok()) return holds_nothing(ours.status()) ? Status() : ours.status();
    bpf_xdp_attach_opts options;
    std::memset(&options, 0, sizeof options);  // libbpf checks the padding too.
    options.sz = sizeof options;
    options.old_prog_fd = ours->program.descriptor();
    if (bpf_xdp_detach(interface_.index, ours->mode | XDP_FLAGS_REPLACE, &options) == 0) return {};
    return errno_failure("cannot detach the XDP program from " + interface_.name);
  }

 private:
  struct Attached {
    XdpProgram program;
    uint32_t mode;
  };

  static bool holds_nothing(const Status& status) {
    return status.code() == Code::kNotFound || status.code() == Code::kMismatch;
  }

  // Code::kNotFound if the interface has no program, and Code::kMismatch if it has another.
  Result<Attached> attached() const {
    GANGLION_ASSIGN(XdpAttachment any, attached_xdp_program(interface_));
    GANGLION_ASSIGN(XdpProgram program, XdpProgram::adopt(std::move(any.program)));
    return Attached{std::move(program), any.mode};
  }

  nic::Interface interface_;
};

}  // namespace

Result<std::unique_ptr<BackEnd>> xdp_back_end(const nic::Interface& interface) {
  return std::unique_ptr<BackEnd>(std::make_unique<Xdp>(interface));
}

}  // namespace ganglion::rules
