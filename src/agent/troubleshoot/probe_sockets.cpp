#include "agent/troubleshoot/probe_sockets.h"

#include <net/ethernet.h>
#include <netpacket/packet.h>
#include <poll.h>
#include <sys/random.h>
#include <sys/socket.h>

#include <cerrno>

#include "nic/device/interface.h"
#include "nic/socket_address.h"

namespace ganglion::agent {
namespace {

// A flood of other messages must not hold a round up.
constexpr int kMostReads = 256;

Result<Descriptor> probe_socket(int family, int type, int protocol, const std::string& interface) {
  Descriptor socket(::socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, protocol));
  if (!socket.valid()) return errno_failure("cannot open a socket for probes");
  if (!interface.empty() && setsockopt(socket.get(), SOL_SOCKET, SO_BINDTODEVICE, interface.data(),
                                       interface.size()) != 0) {
    return errno_failure("cannot probe through " + interface);
  }
  return socket;
}

Status connect_probe(const Descriptor& socket, const Service& service) {
  const nic::SocketAddress to = nic::to_socket({service.host, service.port});
  if (connect(socket.get(), &to.any, sizeof to) == 0 || errno == EINPROGRESS) return {};
  return errno_failure("cannot probe " + service.to_string());
}

void set_number(const Descriptor& socket, int level, int option, int value) {
  setsockopt(socket.get(), level, option, &value, sizeof value);
}

uint16_t unguessable_id() {
  uint16_t id = 0;
  return getrandom(&id, sizeof id, GRND_NONBLOCK) == sizeof id ? id : getpid();
}

}  // namespace

Result<Pinger> Pinger::open(nic::Address host, const std::string& interface) {
  Pinger pinger;
  pinger.is_v4_ = host.is_v4();
  pinger.id_ = unguessable_id();
  GANGLION_ASSIGN(pinger.socket_,
                  host.is_v4() ? probe_socket(AF_INET, SOCK_RAW, IPPROTO_ICMP, interface)
                               : probe_socket(AF_INET6, SOCK_RAW, IPPROTO_ICMPV6, interface));
  if (host.is_v4()) {
    set_number(pinger.socket_, IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_DO);
  } else {
    set_number(pinger.socket_, IPPROTO_IPV6, IPV6_MTU_DISCOVER, IPV6_PMTUDISC_DO);
    set_number(pinger.socket_, IPPROTO_IPV6, IPV6_DONTFRAG, 1);
  }
  GANGLION_TRY(connect_probe(pinger.socket_, {host}));
  return pinger;
}

bool Pinger::send(uint16_t number, uint32_t bytes) {
  std::vector<uint8_t> message(std::max<uint32_t>(bytes, 64) - (is_v4_ ? 20 : 40));
  const uint8_t type = is_v4_ ? 8 : 128;
  // The rest is zeros, which add nothing. For IPv6 the kernel works the checksum out.
  uint32_t sum = (uint32_t{type} << 8) + id_ + number;
  sum = (sum & 0xffff) + (sum >> 16);
  const std::array<uint16_t, 4> header{htons(type << 8), htons(is_v4_ ? ~sum & 0xffff : 0),
                                       htons(id_), htons(number)};
  std::memcpy(message.data(), header.data(), sizeof header);
  answered();  // Also takes any ICMP error, which would else fail this send.
  return ::send(socket_.get(), message.data(), message.size(), 0) >= 0 || errno != EMSGSIZE;
}

const std::bitset<Pinger::kMaxPings>& Pinger::answered() {
  std::array<uint8_t, 128> buffer{};
  for (int count = 0; count < kMostReads; ++count) {
    const ssize_t size = recv(socket_.get(), buffer.data(), buffer.size(), 0);
    if (size < 0 && errno == EAGAIN) break;
    if (size <= 0) continue;
    const nic::Bytes reply =
        nic::after(nic::Bytes(buffer).first(size), is_v4_ ? (buffer[0] & 15) * 4 : 0);
    if (reply.size() >= 8 && reply[0] == (is_v4_ ? 0 : 129) && nic::load_be16(&reply[4]) == id_ &&
        nic::load_be16(&reply[6]) < kMaxPings) {
      answered_.set(nic::load_be16(&reply[6]));
    }
  }
  return answered_;
}

uint32_t Pinger::route_mtu() const {
  int mtu = 0;
  socklen_t size = sizeof mtu;
  getsockopt(socket_.get(), is_v4_ ? IPPROTO_IP : IPPROTO_IPV6, is_v4_ ? IP_MTU : IPV6_MTU, &mtu,
             &size);
  return mtu;
}

Result<ServiceCall> ServiceCall::open(const Service& service, bool is_dns, ProbePorts& ports) {
  ServiceCall call;
  call.is_dns_ = is_dns;
  const int family = service.host.is_v4() ? AF_INET : AF_INET6;
  GANGLION_ASSIGN(call.socket_, probe_socket(family, is_dns ? SOCK_DGRAM : SOCK_STREAM, 0, ""));
  nic::SocketAddress from{};
  from.any.sa_family = family;
  socklen_t size = sizeof from;
  if (bind(call.socket_.get(), &from.any, size) != 0 ||
      getsockname(call.socket_.get(), &from.any, &size) != 0) {
    return errno_failure("cannot bind a socket for probes");
  }
  ports.add(ntohs(service.host.is_v4() ? from.v4.sin_port : from.v6.sin6_port));
  GANGLION_TRY(connect_probe(call.socket_, service));
  if (!is_dns) return call;
  std::array<uint8_t, 17> query{0, 0, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 2, 0, 1};
  const uint16_t id = unguessable_id();
  std::memcpy(query.data(), &id, sizeof id);
  if (send(call.socket_.get(), query.data(), query.size(), 0) < 0) {
    return errno_failure("cannot query " + service.to_string());
  }
  return call;
}

ProbeReport::Reply ServiceCall::reply() {
  using Reply = ProbeReport::Reply;
  int error = 0;
  socklen_t size = sizeof error;
  getsockopt(socket_.get(), SOL_SOCKET, SO_ERROR, &error, &size);
  if (error == ECONNREFUSED) return Reply::kRefuses;
  if (error == ECONNRESET || error == EPIPE) return Reply::kAnswers;  // It tired of our silence.
  pollfd wanted{socket_.get(), static_cast<int16_t>(is_dns_ ? POLLIN : POLLOUT)};
  return error == 0 && poll(&wanted, 1, 0) == 1 ? Reply::kAnswers : Reply::kSilent;
}

Result<OwnerCall> OwnerCall::open(nic::Address address, const std::string& interface) {
  GANGLION_ASSIGN(const nic::Interface link, nic::find_interface(interface));
  OwnerCall call;
  call.address_ = address;
  call.mac_ = link.mac;
  call.index_ = link.index;
  if (!address.is_v4()) {
    GANGLION_ASSIGN(call.socket_, probe_socket(AF_INET6, SOCK_RAW, IPPROTO_ICMPV6, interface));
    set_number(call.socket_, IPPROTO_IPV6, IPV6_MULTICAST_HOPS, 255);
    return call;
  }
  GANGLION_ASSIGN(call.socket_, probe_socket(AF_PACKET, SOCK_DGRAM, 0, ""));
  const sockaddr_ll on{AF_PACKET, htons(ETHERTYPE_ARP), link.index};
  if (bind(call.socket_.get(), reinterpret_cast<const sockaddr*>(&on), sizeof on) != 0) {
    return errno_failure("cannot listen for ARP on " + interface);
  }
  return call;
}

void OwnerCall::send() {
  const nic::SocketAddress asked = nic::to_socket({address_});
  if (address_.is_v4()) {
    std::array<uint8_t, 28> probe{0, 1, 8, 0, 6, 4, 0, 1};
    std::memcpy(&probe[8], mac_.data(), mac_.size());
    std::memcpy(&probe[24], &asked.v4.sin_addr, 4);
    const sockaddr_ll all{AF_PACKET, htons(ETHERTYPE_ARP),          index_, 0, 0,
                          6,         {255, 255, 255, 255, 255, 255}};
    sendto(socket_.get(), probe.data(), probe.size(), 0, reinterpret_cast<const sockaddr*>(&all),
           sizeof all);
    return;
  }
  std::array<uint8_t, 32> solicitation{135};
  std::memcpy(&solicitation[8], &asked.v6.sin6_addr, 16);
  solicitation[24] = solicitation[25] = 1;  // The option that gives our own MAC.
  std::memcpy(&solicitation[26], mac_.data(), mac_.size());
  nic::SocketAddress group =
      nic::to_socket({{0xff02ULL << 48, 0x1ff000000ULL | (address_.low & 0xffffff)}});
  group.v6.sin6_scope_id = index_;
  sendto(socket_.get(), solicitation.data(), solicitation.size(), 0, &group.any, sizeof group);
}

const std::vector<nic::Mac>& OwnerCall::owners() {
  constexpr size_t kMostOwners = 4;
  std::array<uint8_t, 64> buffer{};
  for (int count = 0; count < kMostReads; ++count) {
    const ssize_t size = recv(socket_.get(), buffer.data(), buffer.size(), 0);
    if (size < 0) break;
    std::optional<nic::Mac> owner;
    if (address_.is_v4() && size >= 28 && buffer[7] == 2 &&
        nic::Address::v4(nic::load_be32(&buffer[14])) == address_) {
      owner = nic::load_native<nic::Mac>(&buffer[8]);
    } else if (!address_.is_v4() && buffer[0] == 136) {
      const auto claim = read_neighbour_claim(nic::after(nic::Bytes(buffer).first(size), 8));
      if (claim && claim->address == address_) owner = claim->mac;
    }
    if (owner && owners_.size() < kMostOwners &&
        std::find(owners_.begin(), owners_.end(), *owner) == owners_.end()) {
      owners_.push_back(*owner);
    }
  }
  return owners_;
}

}  // namespace ganglion::agent
