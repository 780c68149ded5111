#include "serve/datagram/transport.h"

#include <netinet/in.h>

#include "base/descriptor.h"
#include "base/metrics.h"
#include "serve/datagram/host.h"
#include "serve/datagram/protocol/socket_address.h"

namespace ganglion::datagram {
namespace {

class PortTransport final : public Transport {
 public:
  PortTransport(nic::Port& port, std::vector<Endpoint> listeners)
      : port_(port), host_(port.mac(), std::move(listeners)) {}

  nic::PacketLoop::Thread work(Receiver receiver) override {
    const auto see = [this, receiver](std::span<const nic::Frame> frames) {
      for (const nic::Frame& frame : frames) {
        if (const auto datagram = host_.receive(frame)) receiver(datagram->peer, datagram->payload);
      }
    };
    nic::PacketLoop::Thread thread;
    for (size_t index = 0; index < port_.queue_count(); ++index) {
      thread.inputs.push_back({&port_.queue(index), see});
    }
    thread.tend = [this] {
      port_.queue(0).send(host_.take_frames());
      return false;
    };
    return thread;
  }

  void send(const Peer& peer, Bytes datagram) override { host_.send(peer, datagram); }

 private:
  nic::Port& port_;
  Host host_;
};

Peer peer_at(const SocketAddress& from) {
  const auto* raw = reinterpret_cast<const uint8_t*>(&from.storage);
  if (from.storage.ss_family == AF_INET) {
    const auto v4 = nic::load_native<sockaddr_in>(raw);
    return {{nic::Address::v4(ntohl(v4.sin_addr.s_addr)), ntohs(v4.sin_port)}};
  }
  const auto v6 = nic::load_native<sockaddr_in6>(raw);
  const uint8_t* address = v6.sin6_addr.s6_addr;
  return {.remote = {{nic::load_be64(address), nic::load_be64(address + 8)}, ntohs(v6.sin6_port)},
          .scope = v6.sin6_scope_id};
}

SocketAddress address_of(const Peer& peer) {
  std::array<uint32_t, 4> words = peer.remote.address.words();
  for (uint32_t& word : words) word = htonl(word);
  SocketAddress to;
  if (peer.remote.address.is_v4()) {
    const sockaddr_in v4{AF_INET, htons(peer.remote.port), {words.back()}};
    std::memcpy(&to.storage, &v4, to.size = sizeof v4);
  } else {
    sockaddr_in6 v6{AF_INET6, htons(peer.remote.port), 0, {}, peer.scope};
    std::memcpy(&v6.sin6_addr, words.data(), sizeof words);
    std::memcpy(&to.storage, &v6, to.size = sizeof v6);
  }
  return to;
}

class SocketTransport final : public Transport {
 public:
  Status listen(const std::string& text) {
    GANGLION_ASSIGN(const SocketAddress address, resolve(text));
    Descriptor socket(
        ::socket(address.storage.ss_family, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    if (!socket.valid() || bind(socket.get(), address.get(), address.size) != 0) {
      return errno_failure("cannot listen on " + text);
    }
    sockets_.push_back(std::move(socket));
    return {};
  }

  nic::PacketLoop::Thread work(Receiver receiver) override {
    nic::PacketLoop::Thread thread;
    for (const Descriptor& socket : sockets_) thread.descriptors.push_back(socket.get());
    thread.tend = [this, receiver] { return read_each(receiver); };
    return thread;
  }

  void send(const Peer& peer, Bytes datagram) override {
    const SocketAddress to = address_of(peer);
    const int socket = sockets_[peer.listener].get();
    if (sendto(socket, datagram.data(), datagram.size(), 0, to.get(), to.size) < 0) unsent_.add();
  }

 private:
  bool read_each(const Receiver& receiver) {
    bool had_any = false;
    for (size_t index = 0; index < sockets_.size(); ++index) {
      SocketAddress from;
      const ssize_t size = recvfrom(sockets_[index].get(), incoming_.data(), incoming_.size(), 0,
                                    from.get(), &from.size);
      if (size < 0) continue;
      Peer peer = peer_at(from);
      peer.listener = index;
      receiver(peer, Bytes(incoming_).first(size));
      had_any = true;
    }
    return had_any;
  }

  std::vector<Descriptor> sockets_;
  std::array<uint8_t, kMaxDatagram + 1> incoming_{};
  Counter unsent_{"ganglion_datagrams_unsent_total", "Datagrams that a kernel socket refused"};
};

}  // namespace

std::unique_ptr<Transport> port_transport(nic::Port& port, std::vector<Endpoint> listeners) {
  return std::make_unique<PortTransport>(port, std::move(listeners));
}

Result<std::unique_ptr<Transport>> socket_transport(const std::vector<std::string>& listeners) {
  auto transport = std::make_unique<SocketTransport>();
  for (const std::string& listener : listeners) GANGLION_TRY(transport->listen(listener));
  return {std::move(transport)};
}

Result<Endpoint> parse_endpoint(const std::string& text) {
  GANGLION_ASSIGN(const SocketAddress address, resolve(text));
  const Endpoint endpoint = peer_at(address).remote;
  if (endpoint.address == nic::Address() || endpoint.address == nic::Address::v4(0) ||
      endpoint.address.is_multicast_or_broadcast()) {
    return invalid("'{}' is not the address of one host, which answers need to come from", text);
  }
  return endpoint;
}

}  // namespace ganglion::datagram
