#include "rules/enforce/peer/flowspec.h"

#include "rules/enforce/ledger.h"
#include "rules/normal_form.h"

namespace ganglion::rules {
namespace {

std::vector<Range> values_but(const Match& match, Field field, std::span<const uint32_t> unwanted) {
  const uint32_t largest = largest_value(field);
  const Condition* condition = match.find(field);
  std::vector<Range> ranges =
      condition != nullptr ? condition->ranges : std::vector<Range>{{0, largest}};
  for (const uint32_t value : unwanted)
    ranges = common_part(ranges, {{0, value - 1}, {value + 1, largest}});
  return ranges;
}

// A router sees only outer headers, so an inner match must spell out that it leaves tunnels alone.
std::vector<Match> outer_forms(Match match) {
  constexpr uint32_t kUdp = nic::protocol::kUdp;
  const bool is_outer = match.is_outer();
  match.headers = Headers::kOuter;
  if (is_outer) return {match};
  std::vector<Match> forms;
  const auto add = [&](const std::vector<Condition>& narrower) {
    Match form = match;
    for (const Condition& condition : narrower) {
      const Condition* old = form.find(condition.field);
      form.set({condition.field,
                old != nullptr ? common_part(old->ranges, condition.ranges) : condition.ranges});
    }
    if (Result<Match> sound = normal_form(std::move(form)); sound.ok())
      forms.push_back(*std::move(sound));
  };
  const std::array apart{kTunnelProtocols[0], kTunnelProtocols[1], kTunnelProtocols[2], kUdp};
  const Condition udp{Field::kProtocol, {{kUdp, kUdp}}};
  add({{Field::kProtocol, values_but(match, Field::kProtocol, apart)}});
  add({udp, {Field::kDestinationPort, values_but(match, Field::kDestinationPort, kTunnelPorts)}});
  add({udp, {Field::kLaterFragment, {{1, 1}}}});
  return forms;
}

// Adds the route for one source, or for any, and in front those that spare the allowlist.
void add_routes(BgpRoute route, const Allowlist& allowlist, std::vector<BgpRoute>& routes) {
  const Match& match = route.match;
  const auto accept = [&](nic::Prefix destination, std::optional<nic::Prefix> source) {
    BgpRoute exception{true, match};
    exception.match.destination = destination;
    exception.match.source_net = source;
    routes.insert(routes.begin(), std::move(exception));
  };
  for (const nic::Prefix& allowed : allowlist.destinations) {
    if (allowed.contains(match.destination)) {
      route.bytes_per_second.reset();
    } else if (match.destination.contains(allowed)) {
      accept(allowed, match.source_net);
    }
  }
  for (const nic::Prefix& allowed : allowlist.sources) {
    if (allowed.is_v4() != match.destination.is_v4()) continue;
    if (match.source_net && allowed.contains(*match.source_net)) {
      route.bytes_per_second.reset();
    } else if (!match.source_net || match.source_net->contains(allowed)) {
      accept(match.destination, allowed);
    }
  }
  routes.push_back(std::move(route));
}

}  // namespace

std::string beyond_flowspec(const Rule& rule, const Settings& settings) {
  constexpr uint32_t kMaxFlagValues = 16;
  const Match& match = rule.match;
  if (rule.action == Action::kChallenge) return "a challenge";
  if (rule.packets_per_second != 0) return "a rate in packets; it takes one in bits";
  Rule unlimited = rule;
  unlimited.bits_per_second = 0;
  for (std::string missing :
       {beyond_filtering(unlimited), beyond_tags(match), beyond_last_header(match, settings)}) {
    if (!missing.empty()) return missing;
  }
  if (match.framing.vlan_count > 0 || match.source_mac) return "a VLAN or a MAC address";
  if (!match.spared_sources.empty()) return "spared sources";
  for (const auto& [field, ranges] : match.conditions) {
    if (field == Field::kTtl || (field > Field::kTcpFlags && field < Field::kIcmpType)) {
      return fmt::format("the {}", name(field));
    }
    uint32_t values = 0;
    for (const Range range : ranges) values += range.high - range.low + 1;
    if (field == Field::kTcpFlags && values > kMaxFlagValues) {
      return fmt::format("more than {} values of the TCP flags", kMaxFlagValues);
    }
  }
  if (rule.bits_per_second != 0 &&
      std::max<size_t>(match.sources.size(), 1) * outer_forms(match).size() > 1) {
    return "one rate for several routes";
  }
  return "";
}

std::vector<BgpRoute> flowspec_routes(const Rule& rule, const Allowlist& allowlist) {
  std::vector<BgpRoute> routes;
  for (Match& form : outer_forms(rule.match)) {
    const std::vector<nic::Prefix> sources = source_prefixes(form);
    form.sources.clear();
    if (sources.empty()) add_routes({true, form, rule.bits_per_second / 8}, allowlist, routes);
    for (const nic::Prefix& source : sources) {
      form.source_net = source;
      add_routes({true, form, rule.bits_per_second / 8}, allowlist, routes);
    }
  }
  return routes;
}

}  // namespace ganglion::rules
