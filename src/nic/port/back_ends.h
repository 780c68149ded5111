#pragma once

#include "base/descriptor.h"
#include "nic/port/port.h"

namespace ganglion::nic {

// What Port::open() chooses between. The options have been checked.
using OpenedPort = Result<std::unique_ptr<Port>>;
OpenedPort open_packet_port(const std::string& interface, const PortOptions& options);
OpenedPort open_xdp_port(const std::string& interface, const PortOptions& options);
OpenedPort open_dpdk_port(const std::string& device, const PortOptions& options);
OpenedPort open_psample_port(const std::string& group, const PortOptions& options);
OpenedPort open_file_port(const std::string& path, const PortOptions& options);
OpenedPort open_write_port(const std::string& path, const PortOptions& options);

// An Ethernet header and two VLAN tags.
constexpr size_t kFrameOverhead = 22;

// The option, or else what the MTU needs.
size_t buffer_size_for(const PortOptions& options, size_t mtu);

// Fails if the interface is down.
Result<Interface> find_live_interface(const std::string& name);

// Keeps the interface promiscuous for as long as the descriptor is open.
Result<Descriptor> hold_promiscuous(const Interface& interface);

// Clears the error that a link going down leaves on a socket. Fails if the interface is gone.
Status check_socket(int socket, const Interface& interface);

// Anonymous or shared memory, unmapped with this.
class Mapping {
 public:
  // A negative descriptor gives anonymous memory.
  static Result<Mapping> create(size_t size, int descriptor = -1);
  uint8_t* data() const { return memory_.get(); }

 private:
  struct Unmap {
    size_t size;
    void operator()(uint8_t* memory) const;
  };
  Mapping(uint8_t* memory, size_t size) : memory_(memory, Unmap{size}) {}

  std::unique_ptr<uint8_t, Unmap> memory_;
};

}  // namespace ganglion::nic
