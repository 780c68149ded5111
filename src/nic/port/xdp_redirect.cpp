#include "nic/port/xdp_redirect.h"

#include <bpf/bpf.h>
#include <linux/if_link.h>

#include <array>
#include <cerrno>
#include <cstring>

namespace ganglion::nic {

Result<XdpRedirect> XdpRedirect::load(uint32_t queues) {
  XdpRedirect redirect;
  redirect.sockets_ = Descriptor(
      bpf_map_create(BPF_MAP_TYPE_XSKMAP, "ganglion_xsks", 4, 4, queues, /*opts=*/nullptr));
  if (!redirect.sockets_.valid()) {
    return errno_failure("cannot create a BPF map, which needs CAP_BPF and CAP_NET_ADMIN");
  }
  // return bpf_redirect_map(&sockets, context->rx_queue_index, XDP_PASS);
  const std::array<bpf_insn, 6> code{{
      {BPF_LDX | BPF_MEM | BPF_W, BPF_REG_2, BPF_REG_1, offsetof(xdp_md, rx_queue_index), 0},
      {BPF_LD | BPF_DW, BPF_REG_1, BPF_PSEUDO_MAP_FD, 0, redirect.sockets_.get()},
      {},
      {BPF_ALU64 | BPF_MOV, BPF_REG_3, 0, 0, XDP_PASS},
      {BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_redirect_map},
      {BPF_JMP | BPF_EXIT, 0, 0, 0, 0},
  }};
  redirect.program_ = Descriptor(bpf_prog_load(BPF_PROG_TYPE_XDP, "ganglion_port", "Dual MIT/GPL",
                                               code.data(), code.size(), /*opts=*/nullptr));
  if (!redirect.program_.valid()) return errno_failure("cannot load the XDP program");
  return redirect;
}

Status XdpRedirect::add_socket(uint32_t queue, int socket) {
  if (bpf_map_update_elem(sockets_.get(), &queue, &socket, BPF_ANY) == 0) return {};
  return errno_failure("cannot give a socket to the XDP program");
}

Status XdpRedirect::attach(int interface_index) {
  for (const uint32_t mode : {XDP_FLAGS_DRV_MODE, XDP_FLAGS_SKB_MODE}) {
    bpf_link_create_opts options;
    std::memset(&options, 0, sizeof options);  // libbpf checks the padding too.
    options.sz = sizeof options;
    options.flags = mode;
    const int link = bpf_link_create(program_.get(), interface_index, BPF_XDP, &options);
    if (link >= 0) {
      link_ = Descriptor(link);
      is_native_ = mode == XDP_FLAGS_DRV_MODE;
      return {};
    }
    if (errno == EBUSY || errno == EEXIST) return invalid("it has an XDP program already");
  }
  return errno_failure("cannot attach the XDP program");
}

}  // namespace ganglion::nic
