#pragma once

#include <algorithm>
#include <array>
#include <bit>

#include "agent/perceive/observation.h"
#include "base/huge_vector.h"

namespace ganglion::agent {

// What a meter has learned. Keys are stored, so the hashes that make them must not change.
struct Baseline {
  uint64_t key = 0;
  float packets_per_second = 0;
  float learned_seconds = 0;
};

// A leaky bucket whose leak follows what is usual for the thing it measures. Unlike a rate over a
// fixed window, it catches a burst of a few milliseconds and a slow trickle alike.
struct alignas(64) Meter {
  uint64_t key = 0;
  uint64_t variety = 0;
  int64_t updated = 0;
  int64_t onset = 0;  // When the bucket last began to fill.
  int64_t window_start = 0;
  float level = 0;
  float window_count = 0;
  float baseline = 0;  // Packets a second in quiet times.
  float learned_seconds = 0;
  float usual_ceiling = 0;
  bool alarmed = false;    // Waiting for review.
  bool spread = false;     // For a block: the last alarm was not just one host's.
  bool disturbed = false;  // The current window saw an alarm, so it teaches nothing.

  // Counts packets, and says whether that raises a new alarm.
  bool count(int64_t now, const Threshold& threshold, uint32_t kind, float packets = 1) {
    const float leak = leak_over(now - updated, threshold);
    level = level > 0 ? std::max(level - leak, 0.0F) : std::min(level + leak, 0.0F);
    if (level <= 0) {
      onset = now;
      variety = 0;
    }
    if (now - window_start >= nic::kSecond) learn(now);
    updated = now;
    level += packets;
    window_count += packets;
    variety |= 1ULL << (kind >> 1) % 64;
    if (!exceeds(threshold)) return false;
    alarmed = disturbed = true;
    return true;
  }

  // Under a flood nearly every packet comes this way, so the leak is left to review().
  void count_while_alarmed(int64_t now, float packets = 1) {
    level += packets;
    updated = now;
  }

  // Whether the alarm raised at `raised` still holds. Kept at the brim, the bucket alarms again
  // for as long as the rate stays above its leak.
  bool review(int64_t raised, const Threshold& threshold) {
    alarmed = false;
    const bool holds = exceeds(threshold);
    level = std::min(level - leak_over(updated - raised, threshold), threshold.burst + baseline);
    return holds;
  }

  // Takes back packets that proved innocent. Each counts three times, so that a busy service on
  // which a few handshakes fail stays quiet.
  void credit(int packets, const Threshold& threshold) {
    allow(3 * static_cast<float>(packets), threshold);
  }

  void allow(float packets, const Threshold& threshold) {
    level = std::max(level - packets, -threshold.burst);
  }

  bool exceeds(const Threshold& threshold) const {
    return level > threshold.burst + baseline &&
           (threshold.variety == 0 || std::popcount(variety) >= threshold.variety);
  }

  void remember(float packets_per_second, float seconds) {
    baseline = packets_per_second;
    learned_seconds = std::min(seconds, kBaselineSeconds);
    usual_ceiling =
        kBaselineHeadroom * baseline * std::min(learned_seconds / kSecondsToTrust, 1.0F);
  }

 private:
  static constexpr float kBaselineHeadroom = 4;
  static constexpr float kBaselineSeconds = 300;
  static constexpr float kSecondsToTrust = 30;

  float leak_over(int64_t nanoseconds, const Threshold& threshold) const {
    return std::max(threshold.rate, usual_ceiling) * 1e-9F * static_cast<float>(nanoseconds);
  }

  void learn(int64_t now) {
    const auto seconds = static_cast<float>(seconds_between(window_start, now));
    // A bucket that never ran empty may be filling with the start of an attack.
    if (!disturbed && onset > window_start) {
      learned_seconds = std::min(learned_seconds + seconds, kBaselineSeconds);
      const float step = std::min(seconds / learned_seconds, 1.0F);
      remember(baseline + (window_count / seconds - baseline) * step, learned_seconds);
    }
    window_start = now;
    window_count = 0;
    disturbed = false;
  }
};

static_assert(sizeof(Meter) == 64);

// A fixed two-way table of meters. A new key evicts the emptier and less known one.
class MeterTable {
 public:
  explicit MeterTable(int set_bits) : sets_(size_t{1} << set_bits), shift_(64 - set_bits) {}

  Meter* find(uint64_t key) {
    for (Meter& meter : sets_[key >> shift_]) {
      if (meter.key == key) return &meter;
    }
    return nullptr;
  }

  Meter& touch(uint64_t key, int64_t now) {
    if (Meter* meter = find(key)) return *meter;
    const auto worth = [now](const Meter& meter) {
      const bool stale = meter.key == 0 || now - meter.updated > kLifetime;
      return stale ? -1 : std::max(meter.level, 0.0F) + meter.baseline;
    };
    auto& [first, other] = sets_[key >> shift_];
    Meter& meter = worth(first) <= worth(other) ? first : other;
    evictions_ += meter.key != 0 ? 1 : 0;
    return meter = Meter{.key = key, .updated = now, .onset = now, .window_start = now};
  }

  std::vector<Baseline> baselines(float least_rate) const {
    std::vector<Baseline> found;
    for (const auto& set : sets_) {
      for (const Meter& meter : set) {
        if (meter.baseline >= least_rate)
          found.push_back({meter.key, meter.baseline, meter.learned_seconds});
      }
    }
    return found;
  }

  uint64_t evictions() const { return evictions_; }

 private:
  static constexpr int64_t kLifetime = 600 * nic::kSecond;

  HugeVector<std::array<Meter, 2>> sets_;
  int shift_;
  uint64_t evictions_ = 0;
};

}  // namespace ganglion::agent
