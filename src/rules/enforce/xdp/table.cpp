#include "rules/enforce/xdp/table.h"

#include <bit>
#include <cstring>

#include "nic/frame.h"
#include "rules/enforce/back_end.h"

namespace ganglion::rules {
namespace {

static_assert(kXdpRules == kMaxRules && kXdpRanges == kMaxRangesInRule &&
              kXdpSources == kMaxSourcesInRule && kXdpAllowed == kMaxAllowed);
static_assert(kXdpTtl == static_cast<int>(Field::kTtl) &&
              kXdpChallenge == static_cast<int>(Action::kChallenge));
static_assert(sizeof(XdpRule) == 2232 && sizeof(XdpTable) == 3900360,
              "a new layout needs a new name");

XdpAddress mask_of(int bits) {
  const nic::Address mask = nic::Address{~0ULL, ~0ULL}.masked(bits);
  return {mask.high, mask.low};
}

nic::Prefix prefix_of(XdpAddress first, XdpAddress mask) {
  return nic::Prefix({first.high, first.low}, std::popcount(mask.high) + std::popcount(mask.low));
}

// Long prefixes have a mask of their own, or one wide entry would blur all the others.
void fill_filter(XdpAllowFilter& filter, const std::vector<nic::Prefix>& prefixes) {
  const auto is_long = [](const nic::Prefix& p) { return p.bits() >= (p.is_v4() ? 120 : 48); };
  std::array<std::array<int, 2>, 2> shortest{{{128, 128}, {128, 128}}};
  for (const nic::Prefix& prefix : prefixes) {
    int& bits = shortest[prefix.is_v4()][is_long(prefix)];
    bits = std::min(bits, prefix.bits());
  }
  for (const nic::Prefix& prefix : prefixes) {
    const XdpAddress mask = mask_of(shortest[prefix.is_v4()][is_long(prefix)]);
    const uint32_t bit = xdp_allow_bit({prefix.first().high, prefix.first().low}, mask);
    filter.bits[bit / 64] |= 1ULL << bit % 64;
  }
  for (const size_t v4 : {0, 1}) {
    for (const size_t group : {0, 1}) filter.masks[v4][group] = mask_of(shortest[v4][group]);
  }
}

// Marks the newest rule in the buckets of all values from `low` to `high`.
void mark(XdpTable& table, int row, uint64_t low, uint64_t high) {
  const uint32_t number = table.rule_count - 1;
  const uint32_t word = number / 64;
  XdpRow& to = table.index[row];
  if (high - low >= UINT8_MAX) {
    to.any[word] |= 1ULL << number % 64;
    to.summary_of_any |= 1U << word;
    return;
  }
  for (uint64_t step = 0; step <= high - low; ++step) {
    const uint32_t bucket = xdp_bucket(low + step);
    to.buckets[bucket][word] |= 1ULL << number % 64;
    to.summaries[bucket] |= 1U << word;
  }
}

void mark_ports(XdpTable& table, int row, const Condition* ports) {
  if (ports == nullptr) return mark(table, row, 0, UINT64_MAX);
  for (const Range range : ports->ranges) mark(table, row, range.low, range.high);
}

void index_newest(XdpTable& table, const XdpRule& entry, const Match& match) {
  const XdpAddress last{entry.first.high | ~entry.mask.high, entry.first.low | ~entry.mask.low};
  for (const int row : {kXdpBySite, kXdpBySubnet, kXdpByHost}) {
    mark(table, row, xdp_part(entry.first, entry.is_v4, row), xdp_part(last, entry.is_v4, row));
  }
  if (match.sources.empty()) mark(table, kXdpBySource, 0, UINT64_MAX);
  for (const nic::Address source : match.sources) {
    mark(table, kXdpBySource, source.high ^ source.low, source.high ^ source.low);
  }
  mark_ports(table, kXdpBySourcePort, match.find(Field::kSourcePort));
  mark_ports(table, kXdpByDestinationPort, match.find(Field::kDestinationPort));
}

}  // namespace

void note_allowlist(XdpTable& table, const Allowlist& allowlist) {
  table.allows_sources = !allowlist.sources.empty();
  table.allows_destinations = !allowlist.destinations.empty();
  fill_filter(table.allow_filters[0], allowlist.sources);
  fill_filter(table.allow_filters[1], allowlist.destinations);
}

void append_rule(XdpTable& table, const Rule& rule, uint16_t slot, uint64_t expires_ns) {
  const Match& match = rule.match;
  const nic::Address first = match.destination.first();
  XdpRule& entry = table.rules[table.rule_count++];
  entry = {.first = {first.high, first.low},
           .mask = mask_of(match.destination.bits()),
           .tags = 1,
           .expires_ns = expires_ns,
           .has_mac = match.source_mac.has_value(),
           .is_v4 = first.is_v4(),
           .is_outer = match.is_outer(),
           .has_source_net = match.source_net.has_value(),
           .slot = slot,
           .action = static_cast<uint8_t>(rule.action),
           .packets_per_second = rule.packets_per_second};
  for (size_t tag = 0; tag < match.framing.vlan_count; ++tag) {
    entry.tags = entry.tags << 12 | match.framing.vlans[tag];
  }
  if (match.source_net) {
    entry.source_first = {match.source_net->first().high, match.source_net->first().low};
    entry.source_mask = mask_of(match.source_net->bits());
  }
  if (match.source_mac) std::memcpy(entry.mac, match.source_mac->data(), sizeof entry.mac);
  if (rule.action == Action::kRateLimit) {
    entry.gap_ns = static_cast<uint32_t>(nic::kSecond / rule.packets_per_second);
    entry.burst_ns = uint64_t{entry.gap_ns} * burst_of(rule);
  }
  for (const Condition& condition : match.conditions) {
    const auto field = static_cast<uint32_t>(condition.field);
    entry.fields |= 1U << field;
    for (const Range range : condition.ranges) {
      entry.ranges[entry.range_count++] = {field, range.low, range.high};
    }
  }
  for (const nic::Address source : match.sources) {
    entry.sources[entry.source_count++] = {source.high, source.low};
  }
  for (const nic::Address source : match.spared_sources) {
    entry.sources[entry.source_count + entry.spared_count++] = {source.high, source.low};
  }
  if (rule.action == Action::kChallenge) table.has_challenge = 1;
  index_newest(table, entry, match);
}

Rule rule_in(const XdpRule& entry) {
  Rule rule{static_cast<Action>(entry.action), {}, entry.packets_per_second};
  Match& match = rule.match;
  match.destination = prefix_of(entry.first, entry.mask);
  if (entry.has_source_net != 0)
    match.source_net = prefix_of(entry.source_first, entry.source_mask);
  if (entry.is_outer != 0) match.headers = Headers::kOuter;
  for (int shift = static_cast<int>(std::bit_width(entry.tags)) - 13; shift >= 0; shift -= 12) {
    match.framing.vlans.at(match.framing.vlan_count++) = entry.tags >> shift & 0xfff;
  }
  if (entry.has_mac != 0)
    std::memcpy(match.source_mac.emplace().data(), entry.mac, sizeof entry.mac);
  for (size_t index = 0; index < entry.range_count; ++index) {
    const XdpRange& range = entry.ranges[index];
    const auto field = static_cast<Field>(range.field);
    if (match.find(field) == nullptr) match.conditions.push_back({field});
    match.conditions.back().ranges.push_back({range.low, range.high});
  }
  for (int index = 0; index < entry.source_count + entry.spared_count; ++index) {
    auto& list = index < entry.source_count ? match.sources : match.spared_sources;
    list.push_back({entry.sources[index].high, entry.sources[index].low});
  }
  return rule;
}

}  // namespace ganglion::rules
