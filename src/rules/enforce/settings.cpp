#include "rules/enforce/settings.h"

#include "nic/address.h"

namespace ganglion::rules {
namespace {

const Config::Registration<Settings> kRegistration;

Setting checked(std::string key, std::string help, std::string& value, std::string_view wanted,
                bool (*is_sound)(std::string_view)) {
  return {.key = std::move(key),
          .help = std::move(help),
          .target = &value,
          .check = [&value, wanted, is_sound] {
            const bool fits = value.find('\n') == std::string::npos && is_sound(value);
            return fits ? Status() : invalid("it must be {}", wanted);
          }};
}

bool is_pair_of(std::string_view text, std::string_view digits, size_t longest) {
  const size_t colon = text.find_first_not_of(digits);
  if (colon == 0 || colon > longest || text[colon] != ':') return false;
  text.remove_prefix(colon + 1);
  return !text.empty() && text.size() <= longest &&
         text.find_first_not_of(digits) == std::string_view::npos;
}

bool is_full_path(std::string_view text) { return text.empty() || text.starts_with('/'); }

template <bool kIsV4>
bool is_address(std::string_view text) {
  const auto address = nic::Address::parse(text);
  return address && address->is_v4() == kIsV4;
}

}  // namespace

std::vector<Setting> Settings::settings() {
  return {
      checked("rules.bgp.gobgp", "HOST:PORT of gobgpd's API", gobgp, "HOST:PORT",
              [](std::string_view text) {
                return text.empty() || text.find(':') != std::string_view::npos;
              }),
      checked("rules.bgp.exabgp", "ExaBGP's named pipes, without .in and .out", exabgp,
              "a full path", is_full_path),
      checked("rules.bgp.community", "The community of a blackhole route", blackhole_community,
              "such as 65535:666",
              [](std::string_view text) { return is_pair_of(text, "0123456789", 5); }),
      checked("rules.bgp.next_hop_ipv4", "The next hop of an IPv4 blackhole route",
              blackhole_next_hop_ipv4, "an IPv4 address", is_address<true>),
      checked("rules.bgp.next_hop_ipv6", "The next hop of an IPv6 blackhole route",
              blackhole_next_hop_ipv6, "an IPv6 address", is_address<false>),
      checked("rules.script", "A program that takes FastNetMon's arguments", script, "a full path",
              is_full_path),
      checked("rules.webhook", "The URL to which rules are posted", webhook, "an http or https URL",
              [](std::string_view text) {
                return text.empty() || text.starts_with("http://") || text.starts_with("https://");
              }),
      {"rules.peer_timeout", "How long a BGP daemon, script or webhook may take", &peer_timeout,
       0.1, 60},
      {.key = "rules.offload",
       .help = "Whether tc's and the wire's rules go into the device",
       .target = &offload,
       .choices = {"auto", "require", "off"}},
      checked("rules.qdisc.class", "The htb leaf that is the bottleneck; empty for the busiest",
              bottleneck_class, "such as 1:10",
              [](std::string_view text) {
                return text.empty() || is_pair_of(text, "0123456789abcdef", 4);
              }),
      {"rules.route.priority", "The priority of our entries in `ip rule`", &route_priority, 1,
       32765},
      {"rules.route.mark_shift", "The lowest of the 8 bits of a packet's mark that reroutes use",
       &route_mark_shift, 0, 24},
      {"rules.ipv6_past_extension_headers",
       "Let OVS, tc and FlowSpec take an IPv6 protocol behind extension headers too",
       &ipv6_past_extension_headers}};
}

}  // namespace ganglion::rules
