#pragma once

#include <functional>
#include <memory>

#include "nic/port/packet_loop.h"
#include "serve/datagram/peer.h"

namespace ganglion::datagram {

// Carries datagrams for one packet thread.
class Transport {
 public:
  using Receiver = std::function<void(const Peer&, nic::Bytes)>;
  virtual ~Transport() = default;

  // What the thread must do to have `receiver` called. Its `tend` also pushes out what was sent.
  virtual nic::PacketLoop::Thread work(Receiver receiver) = 0;
  virtual void send(const Peer& peer, nic::Bytes datagram) = 0;
};

// With no kernel stack. The port must outlive it.
std::unique_ptr<Transport> port_transport(nic::Port& port, std::vector<Endpoint> listeners);

// Through the kernel's UDP sockets, on addresses that this machine has.
Result<std::unique_ptr<Transport>> socket_transport(const std::vector<std::string>& listeners);

// ADDRESS[:PORT], which must be that of one host.
Result<Endpoint> parse_endpoint(const std::string& text);

}  // namespace ganglion::datagram
