// The XDP back end. The program is attached to the interface itself, and not by a link or a pinned
// file, so it stays when the process ends and is found again through the interface.

#include <bpf/libbpf.h>
#include <linux/if_link.h>

#include <cstring>

#include "nic/device/offload.h"
#include "rules/enforce/kinds.h"
#include "rules/enforce/xdp/program.h"

namespace ganglion::rules {
namespace {

class Xdp final : public BackEnd {
 public:
  explicit Xdp(nic::Interface interface) : interface_(std::move(interface)) {}

  std::string cannot_express(const Rule& rule) override {
    for (std::string missing : {beyond_filtering(rule), beyond_tags(rule.match)}) {
      if (!missing.empty()) return missing;
    }
    // Without its tag, a packet of any VLAN would pass for an untagged one.
    if (!nic::strips_vlan_tags(interface_.name)) return "";
    return fmt::format(
        "a VLAN or its absence while the device strips tags; "
        "run 'ethtool -K {} rxvlan off'",
        interface_.name);
  }

  Result<Holdings> read() override {
    const Result<XdpProgram> ours = attached();
    if (ours.ok()) return ours->read();
    if (holds_nothing(ours.status())) return Holdings();
    return ours.status();
  }

  Status apply(const Holdings& /*before*/, const Change& change) override {
    const Result<XdpProgram> ours = attached();
    if (ours.ok()) return ours->apply(change);
    if (ours.status().code() != Code::kNotFound) return ours.status().within(interface_.name);
    // With CAP_BPF alone it could be attached, and then neither read nor removed.
    if (!may_load_xdp()) return failure(Code::kSystem, "XDP rules need root or CAP_SYS_ADMIN");
    GANGLION_ASSIGN(const XdpProgram program, XdpProgram::load());
    GANGLION_TRY(program.apply(change));
    const auto attach = [&](uint32_t mode) {
      return bpf_xdp_attach(interface_.index, program.descriptor(),
                            mode | XDP_FLAGS_UPDATE_IF_NOEXIST, nullptr) == 0;
    };
    // In veth's own mode a challenge is lost unless the other end has been prepared for it.
    if ((nic::driver_of(interface_.name) != "veth" && attach(XDP_FLAGS_DRV_MODE)) ||
        attach(XDP_FLAGS_SKB_MODE)) {
      return {};
    }
    return errno_failure("cannot attach the XDP program to " + interface_.name);
  }

  Status clear() override {
    const Result<XdpProgram> ours = attached();
    if (!ours.ok() && ours.status().code() != Code::kUnsupported) {
      return holds_nothing(ours.status()) ? Status() : ours.status();
    }
    GANGLION_ASSIGN(const XdpAttachment any, attached_xdp_program(interface_));
    bpf_xdp_attach_opts options;
    std::memset(&options, 0, sizeof options);  // libbpf checks the padding too.
    options.sz = sizeof options;
    options.old_prog_fd = ours.ok() ? ours->descriptor() : any.program.get();
    if (bpf_xdp_detach(interface_.index, any.mode | XDP_FLAGS_REPLACE, &options) == 0) return {};
    return errno_failure("cannot detach the XDP program from " + interface_.name);
  }

 private:
  static bool holds_nothing(const Status& status) {
    return status.code() == Code::kNotFound || status.code() == Code::kMismatch;
  }

  // Code::kNotFound if the interface has no program, and Code::kMismatch if it has another.
  Result<XdpProgram> attached() const {
    GANGLION_ASSIGN(XdpAttachment any, attached_xdp_program(interface_));
    return XdpProgram::adopt(std::move(any.program));
  }

  nic::Interface interface_;
};

}  // namespace

MadeBackEnd xdp_back_end(const nic::Interface& interface, const Settings& /*settings*/) {
  return std::unique_ptr<BackEnd>(std::make_unique<Xdp>(interface));
}

}  // namespace ganglion::rules
