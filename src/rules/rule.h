#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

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

// Which packets a rule is for. Addresses and conditions are those of the innermost headers.
// Conditions on transport fields need a condition that names one protocol.
struct Match {
  nic::Framing framing;
  nic::Prefix destination;
  std::vector<nic::Address> sources;  // Empty for any source.
  std::vector<nic::Address> spared_sources;
  std::optional<nic::Mac> source_mac;
  std::vector<Condition> conditions;  // At most one for each field, in the order of Field.

  bool matches(const nic::Packet& packet) const;
  const Condition* find(Field field) const;
  // Adds the condition, or replaces the one on its field.
  void set(Condition condition);
  bool operator==(const Match&) const = default;
};

enum class Action : uint8_t { kDrop, kRateLimit, kChallenge };
std::string_view name(Action action);

struct Rule {
  Action action = Action::kDrop;
  Match match;
  uint32_t packets_per_second = 0;  // For kRateLimit.
};

}  // namespace ganglion::rules
