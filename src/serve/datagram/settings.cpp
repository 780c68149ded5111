#include "serve/datagram/settings.h"

#include "nic/port/port.h"

namespace ganglion::datagram {
namespace {

const Config::Registration<PacketSettings> kRegistration;

}  // namespace

std::vector<Setting> PacketSettings::settings() {
  return {
      {"packets.listen", "Each ADDRESS[:PORT] at which to answer inference packets", &listen},
      {"packets.port", "The port to answer on, such as xdp:eth1; empty uses the kernel's UDP",
       &port},
      {"packets.key_file", "The key that clients share, from `ganglion packets key`", &key_file},
      {"packets.cpu", "A CPU for the packet thread alone", &cpu},
      {"packets.ring_size", "Packets in each of the port's rings; a power of two", &ring_size,
       nic::PortOptions::kMinRing, nic::PortOptions::kMaxRing},
      {"packets.busy_poll", "Never let the packet thread sleep", &busy_poll},
      {"packets.force", "Let AF_XDP take an interface that is in use", &force},
      {"packets.dpdk_arguments", "More arguments for DPDK's EAL", &dpdk_arguments},
      {"packets.max_sessions", "The most clients in any 10 seconds", &max_sessions, 1, 1 << 20},
  };
}

}  // namespace ganglion::datagram
