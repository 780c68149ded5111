#include "nic/port/back_ends.h"

#include <linux/if_packet.h>
#include <net/if.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <algorithm>

namespace ganglion::nic {

size_t buffer_size_for(const PortOptions& options, size_t mtu) {
  constexpr size_t kJumbo = 9216;
  if (options.buffer_size != 0) return options.buffer_size;
  return std::clamp<size_t>(mtu, 1500, kJumbo) + kFrameOverhead;
}

Result<Interface> find_live_interface(const std::string& name) {
  GANGLION_ASSIGN(Interface interface, find_interface(name));
  if (!interface.is_up) return invalid("it is down; `ip link set {} up` brings it up", name);
  return interface;
}

Result<Descriptor> hold_promiscuous(const Interface& interface) {
  Descriptor socket(::socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0));
  if (!socket.valid()) return errno_failure("cannot open a raw socket, which needs CAP_NET_RAW");
  const packet_mreq request{.mr_ifindex = interface.index, .mr_type = PACKET_MR_PROMISC};
  if (setsockopt(socket.get(), SOL_PACKET, PACKET_ADD_MEMBERSHIP, &request, sizeof request) != 0) {
    return errno_failure("cannot make the interface promiscuous");
  }
  return socket;
}

Status check_socket(int socket, const Interface& interface) {
  int error = 0;
  socklen_t size = sizeof error;
  getsockopt(socket, SOL_SOCKET, SO_ERROR, &error, &size);
  std::array<char, IF_NAMESIZE> name{};
  if (if_indextoname(interface.index, name.data()) != nullptr || errno != ENXIO) return {};
  return failure(Code::kNotFound, "the interface {} is gone", interface.name);
}

Result<Mapping> Mapping::create(size_t size, int descriptor) {
  const int flags = descriptor < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED;
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, flags, descriptor, 0);
  if (memory == MAP_FAILED) return errno_failure("cannot map the port's buffers");
  return Mapping(static_cast<uint8_t*>(memory), size);
}

void Mapping::Unmap::operator()(uint8_t* memory) const { munmap(memory, size); }

}  // namespace ganglion::nic
