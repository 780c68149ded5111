#include "rules/enforce/wire/device_drops.h"

namespace ganglion::rules {
namespace {

// None if a device could take more than the match does.
std::vector<nic::FlowPattern> patterns_of(const Match& match) {
  if (match.framing != nic::Framing() || match.source_mac || !match.spared_sources.empty())
    return {};
  nic::FlowPattern pattern{match.destination};
  for (const auto& [field, ranges] : match.conditions) {
    const Range range = ranges.front();
    if (ranges.size() > 1 || range.low != range.high) return {};
    if (field == Field::kProtocol) {
      pattern.protocol = static_cast<uint8_t>(range.low);
    } else if (field == Field::kSourcePort || field == Field::kDestinationPort) {
      (field == Field::kSourcePort ? pattern.source_port : pattern.destination_port) =
          static_cast<uint16_t>(range.low);
    } else {
      return {};
    }
  }
  const bool may_take_tunnels =
      !pattern.protocol || (pattern.protocol == nic::protocol::kUdp && !pattern.destination_port);
  if (may_take_tunnels && !match.is_outer()) return {};
  // A device may look behind IPv6 extension headers.
  if (pattern.protocol && !match.destination.is_v4()) return {};
  std::vector<nic::FlowPattern> patterns;
  for (const nic::Prefix& source : source_prefixes(match))
    patterns.emplace_back(pattern).source = source;
  if (patterns.empty()) patterns.push_back(pattern);
  return patterns;
}

}  // namespace

void DeviceDrops::follow(const Book& book) {
  if (device_ == nullptr) return;
  std::erase_if(by_id_, [&](const auto& entry) { return book.find(entry.first) == nullptr; });
  const int64_t now_ns = boot_time_ns();
  std::vector<const Match*> limited;  // A device decides before these can.
  for (const Booking& entry : book.entries) {
    const Match& match = entry.rule.match;
    const auto comes_first = [&](const Match* other) {
      return is_wrapped(other->framing) || other->destination.overlaps(match.destination);
    };
    const bool is_wanted = entry.rule.action == Action::kDrop && now_ns < entry.ends_ns &&
                           !touches(match, book.allowlist) &&
                           std::none_of(limited.begin(), limited.end(), comes_first);
    if (entry.rule.action != Action::kDrop) limited.push_back(&match);
    Flows& flows = by_id_[entry.id];
    if (std::exchange(flows.is_wanted, is_wanted) == is_wanted) continue;
    for (const auto& flow : flows.held) flows.earlier_packets += flow->packets().value_or(0);
    flows.held.clear();
    if (!is_wanted) continue;
    for (const nic::FlowPattern& pattern : patterns_of(match)) {
      auto flow = device_->drop(pattern);
      if (!flow.ok()) break;
      flows.held.push_back(*std::move(flow));
    }
  }
}

void DeviceDrops::add_counts(const std::string& id, Counters& counters) {
  const auto found = by_id_.find(id);
  if (found == by_id_.end()) return;
  uint64_t packets = found->second.earlier_packets;
  for (const auto& flow : found->second.held) {
    const std::optional<uint64_t> counted = flow->packets();
    packets += counted.value_or(0);
    counters.is_known &= counted.has_value();
    counters.in_hardware = true;
  }
  counters.packets += packets;
  counters.dropped += packets;
}

}  // namespace ganglion::rules
