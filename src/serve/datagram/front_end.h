#pragma once

#include <memory>

#include "nic/port/port_metrics.h"
#include "serve/datagram/responder.h"
#include "serve/datagram/settings.h"
#include "serve/datagram/transport.h"

namespace ganglion::datagram {

// Inference over packets, on a thread of its own.
class FrontEnd {
 public:
  // Reads the key and opens the port. Null if the settings ask for nothing. If they name a CPU,
  // the caller is moved off it, so call this before the service starts its threads.
  static Result<std::unique_ptr<FrontEnd>> open(const PacketSettings& settings);
  ~FrontEnd();

  // The service must outlive the call of stop().
  Status start(serve::Service& service);
  // Whether the thread has failed, as it does when its interface is removed.
  bool has_failed() const { return loop_ && loop_->has_ended(); }
  // Cancels the requests that are running. Returns the thread's failure, if any.
  Status stop();

  // Null with the kernel's UDP.
  const nic::Port* port() const { return port_.get(); }

 private:
  FrontEnd() = default;
  Status open_transport(const PacketSettings& settings);

  std::string addresses_;
  Key key_{};
  size_t max_sessions_ = 0;
  nic::LoopOptions loop_options_;
  std::unique_ptr<nic::Port> port_;
  std::unique_ptr<nic::PortMetrics> metrics_;
  std::unique_ptr<Transport> transport_;
  std::unique_ptr<Responder> responder_;
  std::unique_ptr<nic::PacketLoop> loop_;
};

}  // namespace ganglion::datagram
