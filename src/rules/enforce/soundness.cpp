#include "rules/enforce/soundness.h"

#include "base/text.h"
#include "rules/enforce/kinds.h"

namespace ganglion::rules {
namespace {

constexpr uint64_t kMinBitsPerSecond = 8000;
constexpr uint64_t kMaxBitsPerSecond = 100'000'000'000;

Status check_rates(const Rule& rule) {
  const bool limits = rule.action == Action::kRateLimit;
  const uint64_t bits = rule.bits_per_second;
  if (!limits && rule.packets_per_second != 0) return invalid("only a rate limit has a rate");
  if (bits == 0) {
    if (!limits ||
        (rule.packets_per_second > 0 && rule.packets_per_second <= kMaxPacketsPerSecond)) {
      return {};
    }
    return invalid("a rate limit needs 1 to {} packets a second, or a rate in bits",
                   with_commas(kMaxPacketsPerSecond));
  }
  if (!limits && rule.action != Action::kPrioritize) {
    return invalid("only a rate limit or a priority has a rate in bits");
  }
  if (rule.packets_per_second != 0) return invalid("a rate is in packets or in bits, not both");
  if (bits < kMinBitsPerSecond || bits > kMaxBitsPerSecond) {
    return invalid("a rate in bits must be 8 kbit/s to 100 Gbit/s");
  }
  return {};
}

Status check_next_hop(const Rule& rule) {
  const bool has_one = rule.next_hop || !rule.next_interface.empty();
  if (rule.action != Action::kReroute) {
    return has_one ? invalid("only a reroute has a next hop") : Status();
  }
  if (!has_one) return invalid("a reroute needs a next hop or an interface");
  if (rule.next_hop && rule.next_hop->is_v4() != rule.match.destination.is_v4()) {
    return invalid("the next hop is not of the destination's IP version");
  }
  if (!rule.next_interface.empty() &&
      (!is_plain_name(rule.next_interface) || rule.next_interface.size() > 15)) {
    return invalid("the next interface's name must be up to 15 letters, digits, '_', '.' and '-'");
  }
  return {};
}

}  // namespace

Status check_action(const Rule& rule) {
  GANGLION_TRY(check_rates(rule));
  GANGLION_TRY(check_next_hop(rule));
  if (rule.dscp && rule.action != Action::kPrioritize) return invalid("only a priority has a DSCP");
  if (rule.dscp && *rule.dscp > 63) return invalid("a DSCP is 0 to 63");
  if (rule.action == Action::kChallenge && !rule.match.is_only(nic::protocol::kTcp)) {
    return invalid("a challenge is for TCP alone");
  }
  return {};
}

Status check_width(const Rule& rule, const Limits& limits) {
  const Match& match = rule.match;
  const bool v4 = match.destination.is_v4();
  const int widest = v4 ? limits.widest_ipv4 : limits.widest_ipv6;
  const auto is_narrow = [&](const nic::Prefix& prefix) {
    return prefix.bits() >= widest + (v4 ? nic::Prefix::kV4Offset : 0);
  };
  const bool steers = rule.action > Action::kChallenge || rule.bits_per_second != 0;
  const bool has_narrow_source =
      !match.sources.empty() || (match.source_net && is_narrow(*match.source_net));
  if (is_narrow(match.destination) || (steers && has_narrow_source)) return {};
  return invalid("{} is wider than the limit of /{}", match.destination.to_string(), widest);
}

std::string beyond_every_back_end(const Match& match) {
  if (match.framing.opaque) return "this wrapping";
  size_t ranges = 0;
  for (const Condition& condition : match.conditions) ranges += condition.ranges.size();
  if (ranges > kMaxRangesInRule) return fmt::format("more than {} ranges", kMaxRangesInRule);
  if (match.sources.size() + match.spared_sources.size() > kMaxSourcesInRule) {
    return fmt::format("more than {} sources", kMaxSourcesInRule);
  }
  return "";
}

}  // namespace ganglion::rules
