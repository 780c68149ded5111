#pragma once

#include <memory>

#include "nic/bytes.h"
#include "serve/remote/line.h"

// Connections through libfabric, whose ends take turns to send one message.
namespace ganglion::rdma {

constexpr size_t kMaxMessage = 40 << 10;

// For one thread at a time. After a failure it is of no more use.
class Pipe {
 public:
  virtual ~Pipe() = default;

  virtual Status send(nic::Bytes message, const remote::Patience& patience) = 0;
  virtual Result<std::vector<uint8_t>> receive(const remote::Patience& patience) = 0;
};

class Listener {
 public:
  virtual ~Listener() = default;

  // Null if nobody has come within `wait`.
  virtual Result<std::unique_ptr<Pipe>> accept(Seconds wait) = 0;
};

// Fails if this build or this machine has no libfabric.
Status check_fabric();
// An address is HOST[:PORT]. The connection is made by the pipe's first use.
Result<std::unique_ptr<Pipe>> connect_to(const std::string& address, const std::string& provider);
Result<std::unique_ptr<Listener>> listen_at(const std::string& address,
                                            const std::string& provider);

}  // namespace ganglion::rdma
