#include "agent/troubleshoot/fault_tracker.h"

#include <algorithm>

#include "nic/packet/parser.h"

namespace ganglion::agent {
namespace {

// The packet that an ICMP error quotes, of which only 8 bytes beyond the IP header are promised.
std::optional<nic::Packet> quoted_in(nic::Bytes payload) {
  nic::Packet quoted;
  nic::Bytes rest;
  const nic::Frame frame{payload, 0, static_cast<uint32_t>(payload.size()), nic::LinkType::kRaw};
  if (nic::parse(frame, quoted, rest) != nic::ParseOutcome::kParsed) return {};
  if (quoted.has_transport) return quoted;
  if (!quoted.is_tcp() || quoted.fragment == nic::Fragment::kLater || rest.size() < 8) return {};
  quoted.source_port = nic::load_be16(rest.data());
  quoted.destination_port = nic::load_be16(&rest[2]);
  quoted.sequence = nic::load_be32(&rest[4]);
  return quoted;
}

}  // namespace

bool ProbePorts::has(uint16_t port) const {
  return std::any_of(ports_.begin(), ports_.end(), [port](const std::atomic<uint16_t>& held) {
    return held.load(std::memory_order_relaxed) == port;
  });
}

std::optional<NeighbourClaim> read_neighbour_claim(nic::Bytes body) {
  constexpr uint8_t kTargetLinkAddress = 2;
  if (body.size() < 16) return {};
  NeighbourClaim claim{{nic::load_be64(body.data()), nic::load_be64(&body[8])}};
  if (body.size() >= 24 && body[16] == kTargetLinkAddress && body[17] == 1) {
    claim.mac = nic::load_native<nic::Mac>(&body[18]);
  }
  return claim;
}

FaultTracker::FaultTracker(std::vector<nic::Prefix> protect, uint64_t salt,
                           const ProbePorts* probe_ports)
    : context_{std::move(protect), salt},
      probe_ports_(probe_ports),
      tcp_(context_),
      dns_(context_) {}

void FaultTracker::see(const nic::Frame& frame) {
  // A sample cannot show that a packet is missing.
  if (frame.weight != 1) return;
  nic::Packet packet;
  nic::Bytes payload;
  if (nic::parse(frame, packet, payload) != nic::ParseOutcome::kParsed) return;
  clock_.advance(frame.time_ns);
  const int64_t now = frame.time_ns - clock_.wall_offset();
  if (packet.is_arp) {
    return see_claim(packet, packet.source, packet.source_mac,
                     packet.type == 2 && packet.source != packet.destination, now);
  }
  if (dispossessed_) look_for_dispossessed(packet, now);
  if (!packet.has_transport) return;
  const auto is_probe = [&] {
    return probe_ports_ != nullptr && probe_ports_->has(packet.source_port);
  };
  if (packet.is_tcp()) {
    const bool is_syn = (packet.tcp_flags & nic::tcp::kSyn) != 0;
    if (is_syn && (packet.tcp_flags & nic::tcp::kAck) != 0) dns_.note_reached(packet.destination);
    if (packet.fragment == nic::Fragment::kWhole && !(is_syn && is_probe())) {
      tcp_.see(packet, frame.bytes, now);
    }
  } else if (packet.is_udp()) {
    if (packet.source_port == DnsTracker::kPort ||
        (packet.destination_port == DnsTracker::kPort && !is_probe())) {
      dns_.see(packet, payload, now);
    }
  } else {
    see_icmp(packet, payload, now);
  }
}

void FaultTracker::look_for_dispossessed(const nic::Packet& packet, int64_t now) {
  // A host that hands an address over has its last packets out within a second.
  const int64_t since = now - dispossessed_->time;
  if (since >= nic::kSecond && packet.source == dispossessed_->address &&
      packet.source_mac == dispossessed_->mac) {
    context_.ledger.count({packet.source}, packet.source, SliceTally::kRivalOwners).owners = {
        dispossessed_->mac, dispossessed_->by};
  }
  if (since > kComesBackWithin) dispossessed_.reset();
}

void FaultTracker::see_icmp(const nic::Packet& packet, nic::Bytes payload, int64_t now) {
  constexpr uint8_t kSolicitation = 135;
  constexpr uint8_t kAdvertisement = 136;
  constexpr uint8_t kSolicited = 0x40;
  if (payload.empty()) return;
  const uint8_t* header = payload.data() - 8;
  const bool is_v4 = packet.destination.is_v4();
  // Neighbour discovery never crosses a router.
  if (!is_v4 && packet.ttl == 255 && packet.type == kSolicitation) {
    return see_claim(packet, packet.source, packet.source_mac, false, now);
  }
  if (!is_v4 && packet.ttl == 255 && packet.type == kAdvertisement) {
    const auto claim = read_neighbour_claim(payload);
    if (!claim) return;
    return see_claim(packet, claim->address, claim->mac.value_or(packet.source_mac),
                     (header[4] & kSolicited) != 0, now);
  }
  const bool is_too_big = is_v4 ? packet.type == 3 && packet.code == 4 : packet.type == 2;
  if (!is_too_big && packet.type != (is_v4 ? 3 : 1)) return;
  const auto quoted = quoted_in(payload);
  if (!quoted || quoted->source != packet.destination) return;
  if (quoted->is_udp()) return dns_.see_unreachable(*quoted);
  if (!quoted->is_tcp()) return;
  if (is_too_big) return tcp_.see_too_big(*quoted, nic::load_be16(header + 6), now);
  // A closed port, or a firewall's "prohibited".
  const bool is_refusal =
      is_v4 ? packet.code == 3 || packet.code >= 9 : packet.code == 1 || packet.code >= 4;
  tcp_.see_unreachable(*quoted, is_refusal, now);
}

void FaultTracker::see_claim(const nic::Packet& packet, nic::Address address, const nic::Mac& mac,
                             bool is_answer, int64_t now) {
  constexpr int64_t kAnswersWithin = 200 * kMillisecond;
  if (address == nic::Address::v4(0) || address == nic::Address() || mac == nic::Mac() ||
      !context_.covers(address, address)) {
    return;
  }
  const nic::Framing& link = packet.framing;
  const uint64_t segment =
      uint64_t{link.tunnel_id} << 32 | uint64_t{link.vlans[0]} << 16 | link.vlans[1];
  Ownership& entry = owners_.claim(hash_of(address, context_.salt + segment));
  if (entry.owner != mac && entry.owner != nic::Mac()) {
    const bool is_conflict =
        (entry.rival == mac && now - entry.rival_at < kComesBackWithin) ||
        (is_answer && entry.was_answer && now - entry.claimed_at < kAnswersWithin);
    context_.ledger
        .count({address}, address, is_conflict ? SliceTally::kRivalOwners : SliceTally::kNewOwners)
        .owners = {entry.owner, mac};
    dispossessed_ = {address, entry.owner, mac, now};
    entry.rival = entry.owner;
    entry.rival_at = entry.claimed_at;
  }
  entry.owner = mac;
  entry.claimed_at = now;
  entry.was_answer = is_answer;
}

std::vector<SliceTally> FaultTracker::end_slice(int64_t unix_ns) {
  const int64_t now = unix_ns - clock_.wall_offset();
  tcp_.end_slice(now);
  dns_.end_slice(now);
  return context_.ledger.take();
}

}  // namespace ganglion::agent
