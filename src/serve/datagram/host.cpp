#include "serve/datagram/host.h"

#include <algorithm>

#include "nic/packet/checksum.h"
#include "nic/packet/link_layer.h"
#include "nic/packet/packet.h"

namespace ganglion::datagram {
namespace {

using nic::Address;
using nic::checksum;
using nic::load_be16;
using nic::load_be32;
using nic::load_be64;
using nic::payload_checksum;
namespace ether_type = nic::ether_type;
namespace protocol = nic::protocol;

constexpr size_t kUdpHeader = 8;
constexpr uint8_t kSolicitation = 135;
constexpr uint8_t kAdvertisement = 136;
constexpr uint8_t kOnLinkHopLimit = 255;

void put_bytes(Buffer& out, Bytes bytes) { out.insert(out.end(), bytes.begin(), bytes.end()); }

void put_address(Buffer& out, Address address) {
  if (!address.is_v4()) put_number(out, address.high, 8);
  put_number(out, address.low, address.is_v4() ? 4 : 8);
}

Address ipv6_at(const uint8_t* at) { return {load_be64(at), load_be64(at + 8)}; }

bool is_group(const nic::Mac& mac) { return (mac[0] & 1) != 0; }

bool can_be_answered(Address address) {
  return !address.is_multicast_or_broadcast() && address != Address() && address != Address::v4(0);
}

}  // namespace

std::optional<Host::IpPacket> Host::read_ipv4(Bytes bytes) {
  if (bytes.size() < 20 || bytes[0] >> 4 != 4) return std::nullopt;
  const size_t header = (bytes[0] & 15U) * 4;
  const size_t size = load_be16(&bytes[2]);
  const bool is_fragment = (load_be16(&bytes[6]) & 0x3fff) != 0;
  if (header < 20 || size < header || size > bytes.size() || is_fragment ||
      checksum(bytes.first(header)) != 0) {
    return std::nullopt;
  }
  return IpPacket{Address::v4(load_be32(&bytes[12])), Address::v4(load_be32(&bytes[16])), bytes[9],
                  bytes[8], bytes.subspan(header, size - header)};
}

std::optional<Host::IpPacket> Host::read_ipv6(Bytes bytes) {
  if (bytes.size() < 40 || bytes[0] >> 4 != 6 || load_be16(&bytes[4]) > bytes.size() - 40) {
    return std::nullopt;
  }
  const IpPacket packet{ipv6_at(&bytes[8]), ipv6_at(&bytes[24]), bytes[6], bytes[7],
                        bytes.subspan(40, load_be16(&bytes[4]))};
  if (packet.source.is_v4() || packet.destination.is_v4()) return std::nullopt;
  return packet;
}

bool Host::owns(Address address) const {
  return std::any_of(listeners_.begin(), listeners_.end(),
                     [&](const Endpoint& listener) { return listener.address == address; });
}

std::optional<Host::Datagram> Host::receive(const nic::Frame& frame) {
  Bytes bytes = frame.bytes;
  if (frame.link != nic::LinkType::kEthernet || bytes.size() < nic::kEthernetHeaderSize)
    return std::nullopt;
  const auto target = nic::load_native<nic::Mac>(bytes.data());
  Peer peer{.mac = nic::load_native<nic::Mac>(&bytes[6])};
  if (is_group(peer.mac) || (target != mac_ && !is_group(target))) return std::nullopt;

  bytes = bytes.subspan(12);
  uint16_t type = load_be16(bytes.data());
  while ((type == 0x8100 || type == 0x88a8) && bytes.size() >= 6 &&
         peer.tags_size < peer.tags.size()) {
    std::copy_n(bytes.begin(), 4, &peer.tags[peer.tags_size]);
    peer.tags_size += 4;
    bytes = bytes.subspan(4);
    type = load_be16(bytes.data());
  }
  bytes = bytes.subspan(2);

  if (type == ether_type::kArp) answer_arp(peer, bytes);
  std::optional<IpPacket> packet;
  if (type == ether_type::kIpv4) packet = read_ipv4(bytes);
  if (type == ether_type::kIpv6) packet = read_ipv6(bytes);
  if (!packet || packet->payload.size() < kUdpHeader || owns(packet->source)) return std::nullopt;
  peer.remote.address = packet->source;

  const bool is_icmp =
      packet->protocol == (type == ether_type::kIpv4 ? protocol::kIcmp : protocol::kIcmpv6);
  if (is_icmp && type == ether_type::kIpv6 && packet->payload[0] == kSolicitation) {
    answer_solicitation(peer, *packet);
  } else if (target == mac_ && owns(packet->destination) && can_be_answered(packet->source)) {
    if (is_icmp) answer_ping(peer, *packet);
    if (packet->protocol == protocol::kUdp) return accept_udp(peer, *packet);
  }
  return std::nullopt;
}

// The UDP checksum is not checked: the protocol's tag is stronger, and virtual links omit it.
std::optional<Host::Datagram> Host::accept_udp(Peer peer, const IpPacket& packet) const {
  const Bytes udp = packet.payload;
  const size_t size = load_be16(&udp[4]);
  peer.remote.port = load_be16(udp.data());
  const Endpoint local{packet.destination, load_be16(&udp[2])};
  peer.listener = std::find(listeners_.begin(), listeners_.end(), local) - listeners_.begin();
  if (peer.listener == listeners_.size() || peer.remote.port == 0 || size < kUdpHeader ||
      size > udp.size()) {
    return std::nullopt;
  }
  return Datagram{peer, udp.subspan(kUdpHeader, size - kUdpHeader)};
}

void Host::answer_arp(const Peer& peer, Bytes arp) {
  constexpr uint64_t kIpv4Request = 0x0001'0800'06'04'0001;
  if (arp.size() < 28 || load_be64(arp.data()) != kIpv4Request) return;
  const Address wanted = Address::v4(load_be32(&arp[24]));
  if (!owns(wanted)) return;
  Buffer& frame = start_frame(peer, ether_type::kArp);
  put_number(frame, kIpv4Request + 1, 8);
  put_bytes(frame, mac_);
  put_address(frame, wanted);
  put_bytes(frame, arp.subspan(8, 10));
}

void Host::answer_solicitation(Peer peer, const IpPacket& packet) {
  const Bytes message = packet.payload;
  if (message.size() < 24 || message[1] != 0 || packet.hop_limit != kOnLinkHopLimit ||
      packet.source.is_multicast_or_broadcast() ||
      payload_checksum(packet.source, packet.destination, packet.protocol, message) != 0) {
    return;
  }
  const Address wanted = ipv6_at(&message[8]);
  if (wanted.is_v4() || !owns(wanted)) return;
  constexpr uint32_t kSolicited = 1 << 30;
  constexpr uint32_t kOverride = 1 << 29;
  // A machine that is checking whether the address is free has none yet, so all are told.
  const bool is_probe = packet.source == Address();
  if (is_probe) {
    peer.remote.address = {0xff02ULL << 48, 1};
    peer.mac = {0x33, 0x33, 0, 0, 0, 1};
  }
  Buffer reply{kAdvertisement, 0, 0, 0};
  put_number(reply, is_probe ? kOverride : kOverride | kSolicited, 4);
  put_address(reply, wanted);
  // One that does not know our link address gives its own, which leaves room for ours.
  if (message.size() >= 32) {
    put_number(reply, 0x0201, 2);
    put_bytes(reply, mac_);
  }
  send_ip(peer, wanted, protocol::kIcmpv6, std::move(reply));
}

void Host::answer_ping(const Peer& peer, const IpPacket& packet) {
  const bool is_v4 = packet.source.is_v4();
  if (packet.payload[0] != (is_v4 ? 8 : 128) ||
      payload_checksum(packet.source, packet.destination, packet.protocol, packet.payload) != 0) {
    return;
  }
  Buffer reply(packet.payload.begin(), packet.payload.end());
  reply[0] = is_v4 ? 0 : 129;
  reply[2] = reply[3] = 0;
  send_ip(peer, packet.destination, packet.protocol, std::move(reply));
}

void Host::send(const Peer& peer, Bytes payload) {
  const Endpoint& local = listeners_[peer.listener];
  Buffer udp;
  udp.reserve(kUdpHeader + payload.size());
  put_number(udp, local.port, 2);
  put_number(udp, peer.remote.port, 2);
  put_number(udp, kUdpHeader + payload.size(), 2);
  put_number(udp, 0, 2);
  put_bytes(udp, payload);
  send_ip(peer, local.address, protocol::kUdp, std::move(udp));
}

Buffer& Host::start_frame(const Peer& peer, uint16_t type) {
  Buffer& frame = waiting_.emplace_back(peer.mac.begin(), peer.mac.end());
  put_bytes(frame, mac_);
  put_bytes(frame, Bytes(peer.tags).first(peer.tags_size));
  put_number(frame, type, 2);
  return frame;
}

void Host::send_ip(const Peer& peer, Address source, uint8_t next, Buffer payload) {
  const auto store = [](uint8_t* at, uint16_t value) {
    at[0] = value >> 8;
    at[1] = value & 0xff;
  };
  const Address destination = peer.remote.address;
  const uint16_t sum = payload_checksum(source, destination, next, payload);
  // To UDP, zero means that there is no checksum.
  store(&payload[next == protocol::kUdp ? 6 : 2], sum == 0 ? 0xffff : sum);

  Buffer& frame = start_frame(peer, source.is_v4() ? ether_type::kIpv4 : ether_type::kIpv6);
  const size_t start = frame.size();
  if (source.is_v4()) {
    constexpr uint32_t kDoNotFragment = 0x4000;
    put_number(frame, 0x45000000 + 20 + payload.size(), 4);
    put_number(frame, kDoNotFragment, 4);
    put_number(frame, 64U << 24 | uint32_t{next} << 16, 4);
  } else {
    put_number(frame, 0x60000000, 4);
    put_number(frame, payload.size() << 16 | uint32_t{next} << 8 | kOnLinkHopLimit, 4);
  }
  put_address(frame, source);
  put_address(frame, destination);
  if (source.is_v4()) store(&frame[start + 10], checksum(Bytes(frame).subspan(start)));
  put_bytes(frame, payload);
}

std::span<const nic::Frame> Host::take_frames() {
  taken_.swap(waiting_);
  waiting_.clear();
  frames_.clear();
  for (const Buffer& frame : taken_)
    frames_.push_back({frame, 0, static_cast<uint32_t>(frame.size())});
  return frames_;
}

}  // namespace ganglion::datagram
