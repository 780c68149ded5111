#include "rules/tcpdump_filter.h"

#include <algorithm>

#include "base/text.h"

namespace ganglion::rules {
namespace {

using nic::Tunnel;
using Clauses = std::vector<std::string>;

std::string any_of(const Clauses& terms) {
  return terms.size() == 1 ? terms.front() : "(" + joined(terms, " or ") + ")";
}

// tcpdump's keywords stop at the first IP header, and its tcp[] does not know IPv6. Whatever lies
// beyond them is read at a byte offset from that header.
class FilterWriter {
 public:
  explicit FilterWriter(const Match& match)
      : match_(match),
        framing_(match.framing),
        tunnelled_(framing_.tunnel != Tunnel::kNone),
        v4_(match.destination.is_v4()),
        base_((tunnelled_ ? framing_.outer_is_v6 : !v4_) ? "ip6" : "ip") {
    if (const Condition* protocol = match.find(Field::kProtocol)) {
      if (!protocol->ranges.empty()) protocol_ = protocol->ranges.front().low;
    }
  }

  std::string write() {
    if (match_.source_mac) terms_.push_back("ether src " + nic::to_string(*match_.source_mac));
    add_tags();
    if (tunnelled_) add_tunnel();
    terms_.push_back(address_test(match_.destination, false));
    if (!match_.sources.empty()) terms_.push_back(source_test(match_.sources));
    if (match_.source_net) terms_.push_back(address_test(*match_.source_net, true));
    for (const Condition& condition : match_.conditions) add_condition(condition);
    if (!match_.spared_sources.empty()) {
      terms_.push_back("not " + source_test(match_.spared_sources));
    }
    return joined(terms_, " and ");
  }

 private:
  static std::string read(std::string_view header, size_t offset, int size) {
    return size == 1 ? fmt::format("{}[{}]", header, offset)
                     : fmt::format("{}[{}:{}]", header, offset, size);
  }
  std::string outer(size_t offset, int size) const { return read(base_, offset, size); }
  std::string network(size_t offset, int size) const {
    return outer(framing_.inner_offset + offset, size);
  }
  std::string transport(std::string_view header, size_t offset, int size) const {
    return v4_ && !tunnelled_ ? read(header, offset, size)
                              : network((v4_ ? 20 : 40) + offset, size);
  }
  bool has_transport_condition() const {
    return std::any_of(match_.conditions.begin(), match_.conditions.end(), [](const Condition& c) {
      return c.field >= Field::kSourcePort && c.field <= Field::kIcmpCode;
    });
  }

  void add_tags() {
    for (size_t tag = 0; tag < framing_.vlan_count; ++tag) {
      terms_.push_back(fmt::format("vlan {}", framing_.vlans[tag]));
    }
    terms_.insert(terms_.end(), framing_.mpls_count, "mpls");
    if (framing_.pppoe) terms_.emplace_back("pppoes");
  }

  void add_tunnel() {
    const std::string protocol = outer(framing_.outer_is_v6 ? 6 : 9, 1);
    const bool over_udp = framing_.tunnel >= Tunnel::kVxlan;
    if (framing_.tunnel == Tunnel::kIpInIp) {
      terms_.push_back(any_of({protocol + " = 4", protocol + " = 41"}));
    } else {
      terms_.push_back(protocol + (over_udp ? " = 17" : " = 47"));
    }
    if (!framing_.outer_is_v6) terms_.push_back(outer(6, 2) + " & 0x1fff = 0");
    if (over_udp) {
      constexpr std::array kPorts{nic::kVxlanPort, nic::kGenevePort, nic::kGtpPort};
      const auto index = static_cast<size_t>(framing_.tunnel) - static_cast<size_t>(Tunnel::kVxlan);
      terms_.push_back(fmt::format("{} = {}", outer(framing_.tunnel_offset + 2, 2), kPorts[index]));
    }
    if (framing_.id_offset != 0) {
      terms_.push_back(fmt::format("{}{} = {}", outer(framing_.id_offset, 4),
                                   over_udp ? " >> 8" : "", framing_.tunnel_id));
    }
    if (v4_ && has_transport_condition()) {
      terms_.push_back(network(0, 1) + " = 0x45");
      terms_.push_back(network(6, 2) + " & 0x1fff = 0");
    } else {
      terms_.push_back(network(0, 1) + (v4_ ? " >> 4 = 4" : " >> 4 = 6"));
    }
  }

  std::string address_test(const nic::Prefix& prefix, bool is_source) const {
    if (!tunnelled_) {
      // Below MPLS, tcpdump needs to be told the family.
      return fmt::format("{}{} {} {}", framing_.mpls_count > 0 ? base_ + " " : "",
                         is_source ? "src" : "dst", prefix.is_host() ? "host" : "net",
                         prefix.to_string());
    }
    // An IPv4 address is the last of the four words, so its first word would start 12 bytes back.
    const size_t start = v4_ ? (is_source ? 0 : 4) : (is_source ? 8 : 24);
    Clauses words;
    for (size_t word = v4_ ? 3 : 0; word < 4; ++word) {
      const int bits = std::clamp(prefix.bits() - 32 * static_cast<int>(word), 0, 32);
      if (bits == 0 && !words.empty()) break;
      const auto mask = static_cast<uint32_t>(0xffffffff00000000ULL >> bits);
      words.push_back(fmt::format("{}{} = {:#x}", network(start + 4 * word, 4),
                                  bits == 32 ? "" : fmt::format(" & {:#x}", mask),
                                  prefix.first().words()[word]));
    }
    return words.size() == 1 ? words.front() : "(" + joined(words, " and ") + ")";
  }

  std::string source_test(const std::vector<nic::Address>& addresses) const {
    Clauses tests;
    for (const nic::Address address : addresses) {
      tests.push_back(address_test(nic::Prefix(address), true));
    }
    return any_of(tests);
  }

  static std::string comparison(const std::string& value, Range range, uint32_t max, bool hex,
                                bool alone) {
    if (range.low == range.high) {
      return hex ? fmt::format("{} = {:#04x}", value, range.low)
                 : fmt::format("{} = {}", value, range.low);
    }
    if (range.high >= max) return fmt::format("{} >= {}", value, range.low);
    if (range.low == 0) return fmt::format("{} <= {}", value, range.high);
    const std::string both = fmt::format("{0} >= {1} and {0} <= {2}", value, range.low, range.high);
    return alone ? both : "(" + both + ")";
  }

  std::string protocol_test(Range range, bool alone) const {
    if (v4_ && !tunnelled_ && range.low == range.high) {
      if (range.low == nic::protocol::kTcp) return "tcp";
      if (range.low == nic::protocol::kUdp) return "udp";
      if (range.low == nic::protocol::kIcmp) return "icmp";
    }
    return comparison(network(v4_ ? 9 : 6, 1), range, UINT8_MAX, false, alone);
  }

  std::string port_test(bool is_source, Range range, bool alone) const {
    const std::string_view header = protocol_ == nic::protocol::kTcp ? "tcp" : "udp";
    if (tunnelled_) {
      return comparison(transport(header, is_source ? 0 : 2, 2), range, UINT16_MAX, false, alone);
    }
    const std::string side = fmt::format("{} {}", header, is_source ? "src" : "dst");
    return range.low == range.high ? fmt::format("{} port {}", side, range.low)
                                   : fmt::format("{} portrange {}-{}", side, range.low, range.high);
  }

  std::string range_test(Field field, Range range, bool alone) const {
    const auto compare = [&](const std::string& value, uint32_t max, bool hex = false) {
      return comparison(value, range, max, hex, alone);
    };
    switch (field) {
      case Field::kProtocol:
        return protocol_test(range, alone);
      case Field::kLaterFragment:
        if (range.low != range.high) return network(6, 2) + " >= 0";
        return network(6, 2) + (range.low == 0 ? " & 0x1fff = 0" : " & 0x1fff != 0");
      case Field::kSourcePort:
      case Field::kDestinationPort:
        return port_test(field == Field::kSourcePort, range, alone);
      case Field::kTcpFlags:
        return compare(transport("tcp", 13, 1), UINT8_MAX, true);
      case Field::kTcpHeaderLength:
        range = {(range.low + 3) / 4, range.high / 4};
        return compare(transport("tcp", 12, 1) + " >> 4", 15);
      case Field::kTcpFirstOption:
        return compare(transport("tcp", 20, 4), UINT32_MAX, true);
      case Field::kTcpWindow:
        return compare(transport("tcp", 14, 2), UINT16_MAX);
      case Field::kIcmpType:
        return compare(transport("icmp", 0, 1), UINT8_MAX);
      case Field::kIcmpCode:
        return compare(transport("icmp", 1, 1), UINT8_MAX);
      case Field::kLength:
        return compare(v4_ ? network(2, 2) : network(4, 2) + " + 40", UINT16_MAX);
      case Field::kTtl:
        return compare(network(v4_ ? 8 : 7, 1), UINT8_MAX);
    }
    return {};
  }

  void add_condition(const Condition& condition) {
    const bool named_by_port = !tunnelled_ && (match_.find(Field::kSourcePort) != nullptr ||
                                               match_.find(Field::kDestinationPort) != nullptr);
    if (condition.field == Field::kProtocol && named_by_port) return;
    if (condition.field == Field::kLaterFragment && has_transport_condition()) return;
    if (condition.field == Field::kTcpFirstOption)
      terms_.push_back(transport("tcp", 12, 1) + " >> 4 > 5");
    Clauses tests;
    for (const Range range : condition.ranges) {
      tests.push_back(range_test(condition.field, range, condition.ranges.size() == 1));
    }
    terms_.push_back(any_of(tests));
  }

  const Match& match_;
  const nic::Framing& framing_;
  bool tunnelled_;
  bool v4_;
  std::string base_;
  uint32_t protocol_ = 0;
  Clauses terms_;
};

}  // namespace

std::string tcpdump_filter(const Match& match) { return FilterWriter(match).write(); }

}  // namespace ganglion::rules
