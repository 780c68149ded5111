#include "rules/enforce/wire/table.h"

#include "nic/packet/parser.h"

namespace ganglion::rules {
namespace {

// While a list is being replaced it may have one prefix inside another.
void keep_widest(std::vector<nic::Prefix>& prefixes) {
  std::sort(prefixes.begin(), prefixes.end(), [](const nic::Prefix& a, const nic::Prefix& b) {
    return std::pair(a.is_v4(), a) < std::pair(b.is_v4(), b);
  });
  const auto end = std::unique(
      prefixes.begin(), prefixes.end(),
      [](const nic::Prefix& kept, const nic::Prefix& next) { return kept.contains(next); });
  prefixes.erase(end, prefixes.end());
}

bool is_among(const std::vector<nic::Prefix>& sorted, nic::Address address) {
  const auto above = std::partition_point(sorted.begin(), sorted.end(), [&](const nic::Prefix& p) {
    return std::pair(p.is_v4(), p.first()) <= std::pair(address.is_v4(), address);
  });
  return above != sorted.begin() && (above - 1)->contains(address);
}

}  // namespace

void WireTally::count(size_t queue, bool is_dropped) {
  constexpr auto kOrder = std::memory_order_relaxed;
  Counts& counts = by_queue_[queue];
  counts.packets.store(counts.packets.load(kOrder) + 1, kOrder);
  if (is_dropped) counts.dropped.store(counts.dropped.load(kOrder) + 1, kOrder);
}

Counters WireTally::total() const {
  Counters total;
  for (const Counts& counts : by_queue_) {
    total.dropped += counts.dropped;
    total.packets += counts.packets;
  }
  return total;
}

bool WireTally::is_within_rate(const Rule& rule, int64_t now_ns) {
  const int64_t gap = nic::kSecond / rule.packets_per_second;
  for (int64_t paid = paid_until_ns_; paid < now_ns + gap * burst_of(rule);) {
    if (paid_until_ns_.compare_exchange_weak(paid, std::max(paid, now_ns) + gap)) return true;
  }
  return false;
}

WireTable::WireTable(Book book, size_t queues, const WireTable* previous) : book_(std::move(book)) {
  keep_widest(book_.allowlist.sources);
  keep_widest(book_.allowlist.destinations);
  if (previous != nullptr) challenge_ = previous->challenge_;
  for (const Booking& entry : book_.entries) {
    if (entry.rule.action == Action::kChallenge && !challenge_)
      challenge_ = std::make_shared<WireChallenge>();
    destinations_.push_back(entry.rule.match.destination);
    is_outer_.push_back(entry.rule.match.is_outer() ? 1 : 0);
    const Booking* old = previous != nullptr ? previous->book_.find(entry.id) : nullptr;
    tallies_.push_back(old != nullptr ? previous->tallies_[old - previous->book_.entries.data()]
                                      : std::make_shared<WireTally>(queues));
  }
}

bool WireTable::drops(size_t queue, const nic::Frame& frame, int64_t now_ns,
                      WireChallenge::Answers& answers) const {
  nic::Packet inner;
  nic::Bytes payload;
  if (parse(frame, inner, payload) != nic::ParseOutcome::kParsed) return false;
  if (challenge_ && challenge_->accept_proof(inner, now_ns)) return true;
  std::optional<nic::Packet> outer;
  if (inner.framing.tunnel != nic::Tunnel::kNone) parse_outer(frame, outer.emplace(), payload);
  for (size_t index = 0; index < destinations_.size(); ++index) {
    const nic::Packet& packet = outer && is_outer_[index] != 0 ? *outer : inner;
    if (!destinations_[index].contains(packet.destination)) continue;
    const Booking& entry = book_.entries[index];
    if (now_ns >= entry.ends_ns || !entry.rule.match.matches(packet)) continue;
    const Action action = entry.rule.action;
    if (action == Action::kChallenge &&
        (!WireChallenge::is_syn(packet) || frame.link != nic::LinkType::kEthernet))
      continue;
    if (is_among(book_.allowlist.sources, packet.source) ||
        is_among(book_.allowlist.destinations, packet.destination)) {
      return false;
    }
    WireTally& tally = *tallies_[index];
    bool is_dropped = true;
    if (action == Action::kRateLimit) is_dropped = !tally.is_within_rate(entry.rule, now_ns);
    if (action == Action::kChallenge) {
      is_dropped = !challenge_->is_proven(packet.source, now_ns);
      if (is_dropped) challenge_->answer(frame, packet, now_ns, answers);
    }
    tally.count(queue, is_dropped);
    return is_dropped;
  }
  return false;
}

void WireTable::judge(size_t queue, std::span<const nic::Frame> frames,
                      std::span<nic::Verdict> verdicts, WireChallenge::Answers& answers) const {
  if (destinations_.empty()) return;
  const int64_t now_ns = boot_time_ns();
  for (size_t index = 0; index < frames.size(); ++index) {
    if (drops(queue, frames[index], now_ns, answers)) verdicts[index] = nic::Verdict::kDrop;
  }
}

}  // namespace ganglion::rules
