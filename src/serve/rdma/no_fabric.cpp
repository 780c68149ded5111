#include "serve/rdma/fabric.h"

// For a build without libfabric.
namespace ganglion::rdma {

Status check_fabric() {
  return failure(Code::kUnsupported,
                 "this build has no RDMA; install libfabric-dev, and build with "
                 "-DGANGLION_FABRIC=ON");
}

Result<std::unique_ptr<Pipe>> connect_to(const std::string& /*address*/,
                                         const std::string& /*provider*/) {
  return check_fabric();
}

Result<std::unique_ptr<Listener>> listen_at(const std::string& /*address*/,
                                            const std::string& /*provider*/) {
  return check_fabric();
}

}  // namespace ganglion::rdma
