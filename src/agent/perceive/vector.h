#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace ganglion::agent {

// What is suspect about a packet, if anything. This is an observation, not yet a diagnosis.
enum class Vector : uint8_t {
  kTrusted,
  // Counted by destination host and prefix.
  kSyn,
  kSynAck,
  kReset,
  kStrayTcp,
  kReflected,
  kUdp,
  kLookup,
  kStream,
  kIcmp,
  kFragment,
  kOtherProtocol,
  kHttpRequest,
  // Counted by pair of hosts.
  kShortLogin,
  kOddDns,
  kOddEcho,
  // Counted on the link.
  kDhcp,
  kForgedArp,
  // Counted only as a probe.
  kArpRequest,
};
constexpr size_t kVectorCount = 19;

// A leaky bucket: an alarm needs `burst` packets more than `rate` a second accounts for, among at
// least `variety` of 64 buckets of sources, names or targets.
struct Threshold {
  float rate = 0;
  float burst = 0;
  int variety = 0;
};

struct VectorTraits {
  std::string_view name;
  std::string_view description;  // Plural, for reports.
  std::string_view prompt;       // The decision model is trained on these words.
  Threshold threshold;
  // Some vectors are ordinary traffic at a low rate. For the rest, the trickle around an attack is
  // part of it, and must not pass for good traffic on the twin.
  bool may_be_innocent = false;
};

inline constexpr std::array<VectorTraits, kVectorCount> kVectorTraits{{
    {"trusted", "packets of real conversations", "trusted", {}, true},
    {"syn", "TCP SYNs that complete no handshake", "tcp opens", {100, 300, 0}},
    {"syn_ack", "TCP SYN-ACKs that answer no SYN", "tcp accepts", {100, 300, 0}},
    {"reset", "TCP resets outside any connection", "tcp resets", {200, 500, 0}},
    {"stray_tcp", "TCP segments outside any connection", "tcp strays", {500, 1000, 0}, true},
    {"reflected", "UDP answers that nobody asked for", "udp answers", {10, 100, 3}},
    {"udp", "UDP datagrams outside any conversation", "udp strays", {500, 1000, 0}, true},
    {"lookup",
     "small DNS or NTP messages with no counterpart",
     "udp lookups",
     {10000, 2500, 0},
     true},
    {"stream", "one-way UDP streams", "udp streams", {20000, 2000, 12}, true},
    {"icmp", "ICMP messages", "icmp", {200, 400, 0}, true},
    {"fragment", "fragments with no first part", "pieces", {100, 300, 0}},
    {"other_protocol", "packets of other IP protocols", "other ip", {1000, 1000, 0}, true},
    {"http_request", "HTTP requests", "http requests", {100, 300, 0}, true},
    {"short_login", "login sessions that end at once", "short logins", {1.0F / 60, 6, 0}},
    {"odd_dns", "DNS queries with data in their names", "long names", {0.2F, 25, 14}},
    {"odd_echo", "pings whose content keeps changing", "changing pings", {0.2F, 20, 12}},
    {"dhcp", "DHCP client messages", "dhcp requests", {10, 100, 0}, true},
    {"forged_arp", "ARP messages that claim another machine's address", "arp claims", {0, 0.5, 0}},
    {"arp_request", "ARP requests", "arp requests", {}, true},
}};

constexpr const VectorTraits& traits(Vector vector) {
  return kVectorTraits[static_cast<size_t>(vector)];
}

constexpr Threshold kProbeThreshold{0.5, 20, 14};
// Fewer samples than this may fall together by chance, however many packets each stands for.
constexpr size_t kFewestSamples = 10;

constexpr bool is_flood(Vector v) { return v >= Vector::kSyn && v <= Vector::kHttpRequest; }
constexpr bool is_pairwise(Vector v) { return v >= Vector::kShortLogin && v <= Vector::kOddEcho; }
// These ride on real connections, so their sources are not spoofed.
constexpr bool is_session(Vector v) { return v == Vector::kHttpRequest || is_pairwise(v); }
constexpr bool is_udp(Vector v) { return v >= Vector::kReflected && v <= Vector::kStream; }

}  // namespace ganglion::agent
