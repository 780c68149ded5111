#pragma once

#include "agent/perceive/observation.h"
#include "agent/perceive/services.h"

// What one packet's headers suggest, before anything is known of its flow.
namespace ganglion::agent {

constexpr uint16_t kDnsPort = 53;
constexpr uint16_t kNtpPort = 123;
constexpr uint16_t kFirstUserPort = 1024;

[[gnu::always_inline]] inline uint64_t flow_hash(const nic::Packet& p) {
  const uint64_t from = hash_of(p.source, p.source_port | uint64_t{p.protocol} << 16);
  const uint64_t to = hash_of(p.destination, p.destination_port | uint64_t{p.protocol} << 16);
  return ((from + to) & ~1ULL) | (from < to ? 1 : 0);
}

inline bool is_neighbour_discovery(const nic::Packet& p) {
  return !p.destination.is_v4() && p.type >= 130 && p.type <= 143;
}

inline bool is_dhcp_request(const nic::Packet& p) {
  return p.is_udp() && ((p.source_port == 68 && p.destination_port == 67) ||
                        (p.source_port == 546 && p.destination_port == 547));
}

inline Vector tcp_vector(uint8_t flags) {
  if ((flags & nic::tcp::kRst) != 0) return Vector::kReset;
  if ((flags & nic::tcp::kSyn) == 0) return Vector::kStrayTcp;
  return (flags & nic::tcp::kAck) != 0 ? Vector::kSynAck : Vector::kSyn;
}

inline Vector udp_vector(const nic::Packet& p) {
  const auto uses = [&](uint16_t port) {
    return p.source_port == port || p.destination_port == port;
  };
  if (p.fragment == nic::Fragment::kWhole && p.payload_length >= 17 &&
      ((uses(kDnsPort) && p.payload_length <= 512) || (uses(kNtpPort) && p.payload_length <= 68))) {
    return Vector::kLookup;
  }
  return is_plain_reflector(p.source_port) ? Vector::kReflected : Vector::kUdp;
}

inline bool is_probe(const nic::Packet& p, Vector vector) {
  if (vector == Vector::kSyn) return true;
  if (p.source_port < kFirstUserPort) return false;
  const bool is_traceroute = p.destination_port >= 33434 && p.destination_port < 33690;
  return p.is_udp() ? !is_traceroute : vector == Vector::kStrayTcp && p.payload_length == 0;
}

}  // namespace ganglion::agent
