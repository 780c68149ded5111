#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "nic/frame.h"
#include "nic/packet/packet.h"

namespace ganglion::rules {

enum class Field : uint8_t {
  kProtocol,       // As the IP header itself states it.
  kLaterFragment,  // 0 or 1. IPv4 only: an IPv6 fragment has its own protocol number.
  kSourcePort,
  kDestinationPort,
  kTcpFlags,
  kTcpHeaderLength,
  kTcpFirstOption,
  kTcpWindow,
  kIcmpType,
  kIcmpCode,
  kLength,
  kTtl,
};

// Empty where the packet has no such field, or has it where a filter cannot reach: behind IPv6
// extension headers, or behind IPv4 options inside a tunnel.
std::optional<uint32_t> value_of(const nic::Packet& packet, Field field);

struct Range {
  uint32_t low = 0;
  uint32_t high = 0;

  bool contains(uint32_t value) const { return value >= low && value <= high; }
  bool operator==(const Range&) const = default;
};

// Holds when the field exists and lies in one of the ranges.
struct Condition {
  Field field = Field::kProtocol;
  std::vector<Range> ranges;

  bool holds(const nic::Packet& packet) const;
  bool operator==(const Condition&) const = default;
};

// What may carry a tunnel.
constexpr std::array<uint32_t, 3> kTunnelProtocols{nic::protocol::kIpv4, nic::protocol::kIpv6,
                                                   nic::protocol::kGre};
constexpr std::array<uint32_t, 3> kTunnelPorts{nic::kGtpPort, nic::kVxlanPort, nic::kGenevePort};

// Whether there is more around the IP header than Ethernet and VLAN tags.
inline bool is_wrapped(const nic::Framing& framing) {
  return framing != nic::Framing{.vlans = framing.vlans, .vlan_count = framing.vlan_count};
}

enum class Headers : uint8_t {
  // The innermost, inside just the match's framing. With no tunnel in that, it leaves alone all
  // that may carry one.
  kInner,
  kOuter,  // The outermost IP header, whatever it carries. The framing has no tunnel.
};

// Which packets a rule is for. Conditions on transport fields need a condition that names one
// protocol.
struct Match {
  nic::Framing framing;  // With the VLANs and the tunnel's id.
  nic::Prefix destination;
  std::vector<nic::Address> sources;  // Empty for any source.
  std::vector<nic::Address> spared_sources;
  std::optional<nic::Mac> source_mac;
  std::vector<Condition> conditions;      // At most one for each field, in the order of Field.
  std::optional<nic::Prefix> source_net;  // Instead of `sources`.
  Headers headers = Headers::kInner;

  // Also true of a match that names a tunnel's own protocol or port.
  bool is_outer() const;
  // An outer match needs the packet from nic::parse_outer(), and takes none from inside a tunnel.
  bool matches(const nic::Packet& packet) const;
  // Parses as deep as the match needs.
  bool matches(const nic::Frame& frame) const;
  const Condition* find(Field field) const;
  // Whether it takes this IP protocol and no other.
  bool is_only(uint32_t protocol) const;
  // Adds the condition, or replaces the one on its field.
  void set(Condition condition);
  bool operator==(const Match&) const = default;
};

enum class Action : uint8_t { kDrop, kRateLimit, kChallenge, kPrioritize, kReroute };
std::string_view name(Action action);

// Whether a rule is for the packets that arrive on its interface, or for those that leave by it.
enum class Direction : uint8_t { kIn, kOut };

struct Rule {
  Action action = Action::kDrop;
  Match match;
  uint32_t packets_per_second = 0;  // kRateLimit has this or the next.
  // kRateLimit shapes the packets to this: they wait in a short queue. With kPrioritize it is the
  // most that goes first, or 0 for all; the excess goes last.
  uint64_t bits_per_second = 0;
  // Shaping and kPrioritize need kOut. With kOut, kReroute takes what would have left there.
  Direction direction = Direction::kIn;
  std::optional<uint8_t> dscp;           // kPrioritize may also mark the packets.
  std::optional<nic::Address> next_hop;  // kReroute has this, the next, or both.
  std::string next_interface;

  bool operator==(const Rule&) const = default;
};

}  // namespace ganglion::rules
