#include "agent/steer/gauge.h"

#include <algorithm>

#include "agent/steer/forecast.h"

namespace ganglion::agent::steer {
namespace {

constexpr size_t kMaxReadings = 256;
constexpr int64_t kLearnedRateLasts = 600 * nic::kSecond;

struct LaneCounts {
  double packets = 0;
  double bytes = 0;
  double drops = 0;
  double backlog = 0;
};

LaneCounts counts_of(const LinkReading& reading, bool is_first) {
  const auto count = [&](uint64_t nic::QueueReading::*field) {
    const auto first = static_cast<double>(reading.first.*field);
    return is_first ? first
                    : static_cast<double>(reading.all.*field) - first -
                          static_cast<double>(reading.shaped.*field);
  };
  return {count(&nic::QueueReading::packets), count(&nic::QueueReading::bytes),
          count(&nic::QueueReading::drops),
          std::max(0.0, count(&nic::QueueReading::backlog_bytes))};
}

}  // namespace

std::optional<LinkGauge::Offer> LinkGauge::record(int64_t time, LinkReading reading) {
  std::optional<Offer> offer;
  if (!readings_.empty()) {
    const auto& [since, last] = readings_.back();
    const nic::QueueReading& before = last.all;
    const nic::QueueReading& now = reading.all;
    // Counts go back when a qdisc is replaced, and time when the clock is set.
    if (time <= since || !last.has_queue || !reading.has_queue || now.bytes < before.bytes ||
        now.drops < before.drops) {
      readings_.clear();
    } else {
      const auto sent = static_cast<double>(now.bytes - before.bytes);
      const double size = now.packets > before.packets
                              ? sent / static_cast<double>(now.packets - before.packets)
                              : 1000;
      offer = {since, 8 * (sent + size * static_cast<double>(now.drops - before.drops) +
                           static_cast<double>(now.backlog_bytes) -
                           static_cast<double>(before.backlog_bytes))};
      // A lane that has gone takes its counts along, which would then seem to be the ordinary's.
      if (reading.first.bytes < last.first.bytes || reading.shaped.bytes < last.shaped.bytes)
        readings_.clear();
    }
  }
  readings_.emplace_back(time, std::move(reading));
  while (readings_.size() > kMaxReadings ||
         (readings_.size() > 2 && readings_[1].first <= time - kWindow)) {
    readings_.pop_front();
  }
  learn_rate();
  return offer;
}

void LinkGauge::learn_rate() {
  const auto& [start, oldest] = readings_.front();
  const auto& [end, newest] = readings_.back();
  if (end - learned_at_ > kLearnedRateLasts) learned_rate_ = 0;
  if (end - start < kWindow || readings_.size() < 8) return;
  const double carried = 8.0 * static_cast<double>(newest.all.bytes - oldest.all.bytes) *
                         nic::kSecond / static_cast<double>(end - start);
  if (carried > 1.1 * learned_rate_) learned_rate_ = 0;
  const bool was_busy = std::all_of(readings_.begin(), readings_.end(), [](const auto& entry) {
    return counts_of(entry.second, false).backlog >= 3000;
  });
  // A shaper's rate is exact, and only a stalled machine falls short of it.
  const Bottleneck& told = newest.bottleneck;
  const bool is_shaper = told.source == "htb" || told.source == "tbf";
  if (was_busy && !is_shaper && carried > 0 && (told.rate == 0 || carried < 0.8 * told.rate)) {
    learned_rate_ = carried;
    learned_at_ = end;
  }
}

Bottleneck LinkGauge::bottleneck() const {
  Bottleneck found = readings_.empty() ? Bottleneck() : readings_.back().second.bottleneck;
  if (!readings_.empty() && learned_rate_ > 0 && (found.rate == 0 || learned_rate_ < found.rate)) {
    found.rate = learned_rate_;
    found.source = "measured";
  }
  return found;
}

double LinkGauge::standing_bytes() const {
  if (readings_.size() < 3) return 0;
  double least = counts_of(readings_.back().second, false).backlog;
  for (size_t back = 2; back <= 3; ++back) {
    least = std::min(least, counts_of(readings_[readings_.size() - back].second, false).backlog);
  }
  return least;
}

bool LinkGauge::is_lossless() const {
  return readings_.size() > 1 &&
         readings_.front().second.all.drops == readings_.back().second.all.drops;
}

bool LinkGauge::has_shaped() const {
  return std::any_of(readings_.begin(), readings_.end(),
                     [](const auto& entry) { return entry.second.shaped.backlog_bytes > 0; });
}

std::optional<Quality> LinkGauge::measured(bool is_first) const {
  const double rate = bottleneck().rate;
  if (readings_.size() < 2 || rate == 0) return std::nullopt;
  std::vector<double> backlogs;
  backlogs.reserve(readings_.size());
  for (const auto& [time, reading] : readings_) {
    backlogs.push_back(counts_of(reading, is_first).backlog);
  }
  std::sort(backlogs.begin(), backlogs.end());
  const LaneCounts before = counts_of(readings_.front().second, is_first);
  const LaneCounts now = counts_of(readings_.back().second, is_first);
  // The root and the classes are read a moment apart, so what they differ by may be a drop or two.
  const bool is_difference = !is_first && readings_.back().second.shaped.drops > 0;
  const double drops = std::max(0.0, now.drops - before.drops - (is_difference ? 2 : 0));
  const double packets = std::max(0.0, now.packets - before.packets) + drops;
  return Quality{packets, 8 * backlogs[(backlogs.size() - 1) * 9 / 10] / rate,
                 drops / std::max(packets, 1.0)};
}

}  // namespace ganglion::agent::steer
