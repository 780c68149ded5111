#include "rules/offload.h"

#include <algorithm>
#include <bit>

#include "rules/normal_form.h"

namespace ganglion::rules {

bool is_flow_key(Field field) {
  return field != Field::kLength && (field < Field::kTcpHeaderLength || field > Field::kTcpWindow);
}

std::vector<Masked> masked_values(const Condition& condition) {
  const Field field = condition.field;
  const bool takes_mask = field >= Field::kSourcePort && field <= Field::kTcpFlags;
  const uint32_t largest = std::min<uint32_t>(largest_value(field), UINT16_MAX);
  std::vector<Masked> values;
  for (const Range range : common_part(condition.ranges, {{0, largest}})) {
    for (uint32_t value = range.low, size = 1; value <= range.high; value += size) {
      if (takes_mask) {
        size = std::min(std::bit_floor(range.high - value + 1),
                        1U << std::countr_zero(value | 0x10000));
      }
      values.push_back({value, largest & ~(size - 1)});
    }
  }
  return values;
}

uint64_t flow_entries(const Match& match) {
  uint64_t entries = std::max<size_t>(match.sources.size(), 1);
  for (const Condition& condition : match.conditions) {
    entries = std::min<uint64_t>(entries * masked_values(condition).size(), UINT32_MAX);
  }
  return entries;
}

Match offloadable_part(Match match) {
  std::erase_if(match.conditions, [](const Condition& c) { return !is_flow_key(c.field); });
  match.spared_sources.clear();
  return match;
}

bool is_offloadable(const Rule& rule) {
  constexpr uint64_t kMaxEntries = 64;
  const Match& match = rule.match;
  return (rule.action == Action::kDrop || rule.packets_per_second != 0) &&
         rule.direction == Direction::kIn && match.framing.vlan_count <= 1 &&
         !is_wrapped(match.framing) && offloadable_part(match) == match &&
         flow_entries(match) <= kMaxEntries;
}

}  // namespace ganglion::rules
