#pragma once

#include <optional>
#include <vector>

#include "nic/frame.h"
#include "serve/datagram/peer.h"
#include "serve/datagram/protocol/packet.h"

namespace ganglion::datagram {

// As much of an IP stack as a UDP server on a bare port needs: it answers ARP, neighbour
// solicitations and pings, each with no more bytes than came in. It needs no routes and no
// neighbour table, because a reply goes back to the hop that the request came from.
class Host {
 public:
  struct Datagram {
    Peer peer;
    Bytes payload;  // Points into the frame.
  };

  Host(const nic::Mac& mac, std::vector<Endpoint> listeners)
      : mac_(mac), listeners_(std::move(listeners)) {}

  // The datagram in a frame, if it is for one of the listeners. Fragments are not put together.
  std::optional<Datagram> receive(const nic::Frame& frame);
  void send(const Peer& peer, Bytes payload);

  // The frames that the two calls above have made, valid until any other call.
  std::span<const nic::Frame> take_frames();

 private:
  struct IpPacket {
    nic::Address source;
    nic::Address destination;
    uint8_t protocol = 0;
    uint8_t hop_limit = 0;
    Bytes payload;
  };

  static std::optional<IpPacket> read_ipv4(Bytes bytes);
  static std::optional<IpPacket> read_ipv6(Bytes bytes);
  bool owns(nic::Address address) const;
  void answer_arp(const Peer& peer, Bytes arp);
  void answer_solicitation(Peer peer, const IpPacket& packet);
  void answer_ping(const Peer& peer, const IpPacket& packet);
  std::optional<Datagram> accept_udp(Peer peer, const IpPacket& packet) const;
  Buffer& start_frame(const Peer& peer, uint16_t ether_type);
  // Fills in the payload's checksum, which must be zero.
  void send_ip(const Peer& peer, nic::Address source, uint8_t protocol, Buffer payload);

  nic::Mac mac_;
  std::vector<Endpoint> listeners_;
  std::vector<Buffer> waiting_;
  std::vector<Buffer> taken_;
  std::vector<nic::Frame> frames_;
};

}  // namespace ganglion::datagram
