#include "rules/label.h"

#include <charconv>

#include "base/random.h"
#include "base/text.h"
#include "rules/filter_parser.h"
#include "rules/tcpdump_filter.h"

namespace ganglion::rules {
namespace {

// The wrapping beyond VLAN tags, which parse_filter() does not read.
using Wrapping = std::array<uint32_t, 9>;

Wrapping wrapping_of(const nic::Framing& f) {
  return {static_cast<uint32_t>(f.tunnel),
          f.tunnel_id,
          f.inner_offset,
          f.tunnel_offset,
          f.id_offset,
          f.outer_is_v6,
          f.mpls_count,
          f.pppoe,
          f.opaque};
}

template <typename Number>
bool read_whole(std::string_view text, Number& number) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end();
}

std::string_view take_until(char end, std::string_view& text) {
  const std::string_view word = text.substr(0, text.find(end));
  text.remove_prefix(std::min(word.size() + 1, text.size()));
  return word;
}

bool read_wrapping(std::string_view text, nic::Framing& f) {
  Wrapping w{};
  for (uint32_t& number : w) {
    if (!read_whole(take_until(',', text), number)) return false;
  }
  f = {.tunnel_id = w[1],
       .inner_offset = static_cast<uint16_t>(w[2]),
       .mpls_count = static_cast<uint8_t>(w[6]),
       .tunnel = static_cast<nic::Tunnel>(std::min(w[0], static_cast<uint32_t>(nic::Tunnel::kGtp))),
       .tunnel_offset = static_cast<uint8_t>(w[3]),
       .id_offset = static_cast<uint8_t>(w[4]),
       .outer_is_v6 = w[5] != 0,
       .pppoe = w[7] != 0,
       .opaque = w[8] != 0};
  return text.empty() && wrapping_of(f) == w;
}

// False if the word is not a sound option, so that the filter must start there.
bool read_option(std::string_view word, Rule& rule) {
  const std::string_view key = take_until('=', word);
  if (key == "bps") return read_whole(word, rule.bits_per_second);
  if (key == "dscp") return read_whole(word, rule.dscp.emplace());
  if (key == "via") return (rule.next_hop = nic::Address::parse(word)).has_value();
  if (key == "wrap") return read_wrapping(word, rule.match.framing);
  if (key == "dev") rule.next_interface = word;
  if (key == "out") rule.direction = Direction::kOut;
  if (key == "outer") rule.match.headers = Headers::kOuter;
  return key == "dev" || key == "out" || key == "outer";
}

}  // namespace

std::optional<Action> action_named(std::string_view text) {
  for (int number = 0; number <= static_cast<int>(Action::kReroute); ++number) {
    if (name(static_cast<Action>(number)) == text) return static_cast<Action>(number);
  }
  return std::nullopt;
}

std::string label_of(const Rule& rule) {
  std::string label = fmt::format("{} {} ", name(rule.action), rule.packets_per_second);
  if (rule.direction == Direction::kOut) label += "out ";
  if (rule.match.is_outer()) label += "outer ";
  if (rule.bits_per_second != 0) label += fmt::format("bps={} ", rule.bits_per_second);
  if (rule.dscp) label += fmt::format("dscp={} ", *rule.dscp);
  if (rule.next_hop) label += fmt::format("via={} ", rule.next_hop->to_string());
  if (!rule.next_interface.empty()) label += fmt::format("dev={} ", rule.next_interface);
  const nic::Framing& framing = rule.match.framing;
  const Wrapping wrapping = wrapping_of(framing);
  if (wrapping == Wrapping()) return label + tcpdump_filter(rule.match);
  label += "wrap=";
  for (const uint32_t number : wrapping) label += fmt::format("{},", number);
  label.back() = ' ';
  Match bare = rule.match;
  bare.framing = {.vlans = framing.vlans, .vlan_count = framing.vlan_count};
  return label + tcpdump_filter(bare);
}

Result<Rule> rule_from_label(std::string_view label) {
  const auto action = action_named(take_until(' ', label));
  Rule rule;
  if (!action || !read_whole(take_until(' ', label), rule.packets_per_second)) {
    return invalid("a rule's label is damaged");
  }
  rule.action = *action;
  for (std::string_view rest = label; read_option(take_until(' ', rest), rule);) label = rest;
  GANGLION_ASSIGN(Match match, parse_filter(label));
  rule.match.framing.vlans = match.framing.vlans;
  rule.match.framing.vlan_count = match.framing.vlan_count;
  match.framing = rule.match.framing;
  match.headers = rule.match.headers;
  if (match.is_outer()) match.headers = Headers::kOuter;
  rule.match = std::move(match);
  return rule;
}

std::string id_of(const Rule& rule) {
  uint64_t hash = 0;
  for (const char letter : label_of(rule)) hash = mix64(hash + static_cast<uint8_t>(letter));
  return fmt::format("{:016x}", hash);
}

std::string action_text(const Rule& rule) {
  std::string text(name(rule.action));
  if (rule.packets_per_second != 0) text += fmt::format(" {}/s", rule.packets_per_second);
  if (rule.bits_per_second != 0) {
    text += rule.action == Action::kPrioritize ? " up to " : " ";
    text += with_si_prefix(static_cast<double>(rule.bits_per_second), "bit/s");
  }
  if (rule.next_hop) text += " via " + rule.next_hop->to_string();
  if (!rule.next_interface.empty()) text += " on " + rule.next_interface;
  if (rule.dscp) text += fmt::format(", DSCP {}", *rule.dscp);
  if (rule.direction == Direction::kOut) text += ", outgoing";
  if (rule.match.is_outer()) text += ", outer headers";
  return text;
}

}  // namespace ganglion::rules
