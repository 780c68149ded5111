#pragma once

#include "base/descriptor.h"
#include "base/status.h"

namespace ganglion::nic {

// The XDP program that hands each packet to the socket of its queue. It hangs on a BPF link, so it
// leaves the interface with the process, however that ends.
class XdpRedirect {
 public:
  // Touches no interface.
  static Result<XdpRedirect> load(uint32_t queues);

  Status add_socket(uint32_t queue, int socket);
  // In the driver if it can, or else in the kernel's generic hook.
  Status attach(int interface_index);
  bool is_native() const { return is_native_; }

 private:
  XdpRedirect() = default;

  Descriptor sockets_;
  Descriptor program_;
  Descriptor link_;
  bool is_native_ = false;
};

}  // namespace ganglion::nic
