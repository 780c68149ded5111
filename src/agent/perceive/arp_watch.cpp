#include "agent/perceive/arp_watch.h"

#include "agent/perceive/payload.h"

namespace ganglion::agent {
namespace {

constexpr uint8_t kRequest = 1;
constexpr uint8_t kReply = 2;
constexpr int64_t kReplyWithin = 5 * nic::kSecond;
constexpr int64_t kBindingLifetime = 300 * nic::kSecond;

// Separate segments may reuse an address.
uint64_t segment_of(const nic::Packet& arp) {
  return uint64_t{arp.framing.tunnel_id} << 24 | arp.framing.vlans[0] << 12 | arp.framing.vlans[1];
}

}  // namespace

bool ArpWatch::is_unrequested_reply(const nic::Packet& arp, int64_t now) {
  const bool asks = arp.type == kRequest;
  const uint64_t key =
      asks ? hash_of(arp.source, arp.destination.low) : hash_of(arp.destination, arp.source.low);
  Request& request = requests_[key % kSlots];
  if (asks) request = {key, now};
  // Announcing one's own address to everyone is how failover works.
  const bool announces = arp.to_group_mac || arp.source == arp.destination;
  return arp.type == kReply && !announces &&
         (request.key != key || now - request.time > kReplyWithin);
}

// One change of owner is a failover or a new lease. A tug of war is not.
bool ArpWatch::contests_binding(const nic::Packet& arp, bool unrequested, int64_t now) {
  Binding& binding = bindings_[hash_of(arp.source, segment_of(arp)) % kSlots];
  if (binding.address != arp.source || now - binding.seen > kBindingLifetime) {
    evictions_ += binding.address != arp.source && binding.address != nic::Address() ? 1 : 0;
    binding = {arp.source, arp.source_mac, arp.source_mac};
  }
  binding.changes += binding.latest != arp.source_mac ? 1 : 0;
  binding.latest = arp.source_mac;
  if (arp.source_mac == binding.owner) {
    binding.seen = now;
    return false;
  }
  return unrequested || binding.changes >= 3;
}

// The real owner may never speak ARP in a capture. A machine that pushes one address on a
// neighbour while it goes by another on the same network gives itself away.
std::optional<nic::Packet> ArpWatch::has_two_identities(const nic::Packet& arp, bool unrequested) {
  Station& station = stations_[mix64(hash_bytes(arp.source_mac) + segment_of(arp)) % kSlots];
  if (station.mac != arp.source_mac) station = {arp.source_mac};
  const std::optional<nic::Packet> earlier = station.unrequested;
  if (unrequested) {
    station.unrequested = arp;
    ++station.unrequested_count;
    const bool sits_between =
        earlier && earlier->source == arp.destination && earlier->destination == arp.source;
    const bool goes_by_another =
        station.asks_as != arp.source && block_of(arp.source).contains(station.asks_as);
    if (sits_between || (goes_by_another && station.unrequested_count >= 3)) return arp;
  } else if (arp.type == kRequest && arp.source != arp.destination) {
    station.asks_as = arp.source;
    // Nobody asks for an address that is their own.
    if (earlier && earlier->source == arp.destination) return earlier;
  }
  return std::nullopt;
}

std::optional<nic::Packet> ArpWatch::observe(const nic::Packet& arp, int64_t now) {
  const bool unrequested = is_unrequested_reply(arp, now);
  if (arp.source == nic::Address::v4(0)) return std::nullopt;
  const bool contested = contests_binding(arp, unrequested, now);
  const auto forged = has_two_identities(arp, unrequested);
  return contested ? arp : forged;
}

}  // namespace ganglion::agent
