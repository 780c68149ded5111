#include "agent/perceive/queue_watch.h"

#include <algorithm>
#include <utility>

namespace ganglion::agent {
namespace {

// A healthy queue drops now and then, and holds a burst for a moment.
constexpr double kStrainedDropShare = 0.01;
constexpr uint64_t kEstablishingDrops = 10;
constexpr double kStandingDelay = 0.005;
constexpr int64_t kEstablishingStand = nic::kSecond / 2;
constexpr int64_t kCalmToClose = 2 * nic::kSecond;

}  // namespace

bool QueueWatch::update(Track& track, int64_t time, const nic::QueueReading& now) {
  const nic::QueueReading& last = track.last;
  const uint64_t drops = now.drops - last.drops;
  const uint64_t passed = now.packets - last.packets;
  std::optional<double> delay;
  // The rate is that of draining only if the queue was busy all along.
  if (last.backlog_bytes > 0 && now.backlog_bytes > 0 && now.bytes > last.bytes) {
    delay = static_cast<double>(now.backlog_bytes) / static_cast<double>(now.bytes - last.bytes) *
            static_cast<double>(time - track.time) / nic::kSecond;
  }
  const bool is_stuck = passed == 0 && last.backlog_packets > 0 && now.backlog_packets > 0;
  const bool stands = is_stuck || delay.value_or(0) >= kStandingDelay;
  const bool overflows = drops > 0 && static_cast<double>(drops) >=
                                          kStrainedDropShare * static_cast<double>(drops + passed);
  track.standing_since = stands ? track.standing_since.value_or(time) : std::optional<int64_t>();
  if (track.open && time - track.open->end_unix_ns > kCalmToClose) close(track);
  if (!stands && !overflows) return false;

  if (!track.open) {
    track.open = Congestion{now.name, track.time};
    track.passed_at_start = last.packets;
  }
  Congestion& open = *track.open;
  open.end_unix_ns = time;
  open.passed = now.packets - track.passed_at_start;
  open.drops += drops;
  open.peak_backlog_packets = std::max(open.peak_backlog_packets, now.backlog_packets);
  open.peak_backlog_bytes = std::max(open.peak_backlog_bytes, now.backlog_bytes);
  open.peak_delay_seconds = std::max(open.peak_delay_seconds, delay);
  const bool holds = open.drops >= kEstablishingDrops ||
                     time - track.standing_since.value_or(time) >= kEstablishingStand;
  return holds && !std::exchange(track.is_established, true);
}

void QueueWatch::close(Track& track) {
  if (std::exchange(track.is_established, false)) ended_.push_back(*track.open);
  track.open.reset();
  if (ended_.size() <= kMaxEnded) return;
  ended_.erase(ended_.begin());
  ++left_out_;
}

std::vector<Congestion> QueueWatch::observe(int64_t unix_ns,
                                            std::span<const nic::QueueReading> readings) {
  std::vector<Congestion> news;
  for (const nic::QueueReading& now : readings) {
    if (tracks_.size() == kMaxQueues && !tracks_.contains(now.name)) {
      ++left_out_;
      continue;
    }
    const auto [entry, is_new] = tracks_.try_emplace(now.name);
    Track& track = entry->second;
    // Counts go back when a queue is replaced, and time when the clock is set.
    if (is_new || unix_ns <= track.time || now.packets < track.last.packets ||
        now.drops < track.last.drops) {
      close(track);
      track.standing_since.reset();
    } else if (update(track, unix_ns, now)) {
      news.push_back(*track.open);
    }
    track.last = now;
    track.time = unix_ns;
  }
  for (auto& [name, track] : tracks_) {
    if (track.time != unix_ns) close(track);
  }
  std::erase_if(tracks_, [&](const auto& entry) { return entry.second.time != unix_ns; });
  return news;
}

std::vector<Congestion> QueueWatch::all() const {
  std::vector<Congestion> found = ended_;
  for (const auto& [name, track] : tracks_) {
    if (track.is_established) found.push_back(*track.open);
  }
  std::stable_sort(found.begin(), found.end(), [](const Congestion& a, const Congestion& b) {
    return a.start_unix_ns < b.start_unix_ns;
  });
  return found;
}

void QueueWatch::add_to(Evidence& evidence) const {
  const int64_t end =
      evidence.start_unix_ns + static_cast<int64_t>(evidence.seconds * nic::kSecond);
  evidence.congestion = all();
  std::erase_if(evidence.congestion, [&](const Congestion& congestion) {
    return congestion.start_unix_ns > end || congestion.end_unix_ns < evidence.start_unix_ns;
  });
}

}  // namespace ganglion::agent
