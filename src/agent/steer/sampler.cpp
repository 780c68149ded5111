#include "agent/steer/sampler.h"

#include <algorithm>
#include <utility>

#include "nic/packet/parser.h"

namespace ganglion::agent::steer {

void Sampler::watch(std::vector<nic::Prefix> destinations) {
  const std::lock_guard lock(mutex_);
  destinations_ = std::move(destinations);
  is_on_ = !destinations_.empty();
  if (is_on_) waiting_.reserve(kMaxWaiting);
}

void Sampler::see(size_t port, std::span<const nic::Frame> frames) {
  if (!is_on_.load(std::memory_order_relaxed)) return;
  constexpr size_t kChunk = 32;
  std::array<nic::Packet, kChunk> packets;
  std::array<const nic::Frame*, kChunk> parsed{};
  while (!frames.empty()) {
    const auto chunk = frames.first(std::min(kChunk, frames.size()));
    frames = frames.subspan(chunk.size());
    size_t count = 0;
    for (const nic::Frame& frame : chunk) {
      nic::Bytes payload;
      // Routes and queues go by the outer header.
      if (nic::parse_outer(frame, packets[count], payload) == nic::ParseOutcome::kParsed &&
          !packets[count].is_arp) {
        parsed[count++] = &frame;
      }
    }
    const std::lock_guard lock(mutex_);
    if (port >= skipped_.size()) skipped_.resize(port + 1);
    for (size_t index = 0; index < count; ++index) offer(port, *parsed[index], packets[index]);
  }
}

void Sampler::offer(size_t port, const nic::Frame& frame, const nic::Packet& packet) {
  const size_t kind =
      std::any_of(destinations_.begin(), destinations_.end(),
                  [&](const nic::Prefix& prefix) { return prefix.contains(packet.destination); })
          ? 1
          : 0;
  ++seen_[kind];
  Skipped& skipped = skipped_[port][kind];
  skipped.bytes += 1.0 * frame.wire_length * frame.weight;
  skipped.packets += frame.weight;
  if (skipped.to_go > 0) {
    --skipped.to_go;
  } else if (waiting_.size() == kMaxWaiting) {
    ++overflowed_;
  } else {
    waiting_.push_back({packet, frame.time_ns, static_cast<float>(skipped.bytes),
                        static_cast<float>(skipped.packets), static_cast<uint16_t>(port)});
    // A fixed stride could fall in step with two flows that take turns.
    const uint32_t stride = stride_[kind];
    skipped = {0, 0, stride == 1 ? 0 : stride - 2 + random_.below(3)};
  }
}

std::vector<PacketSample> Sampler::take(double seconds) {
  const std::lock_guard lock(mutex_);
  for (size_t kind = 0; kind < 2; ++kind) {
    const double pace =
        static_cast<double>(std::exchange(seen_[kind], 0)) / std::max(seconds, 0.02);
    pace_[kind] = std::max(pace, 0.8 * pace_[kind]);
    stride_[kind] = 1 + static_cast<uint32_t>(pace_[kind] / kBudget);
  }
  for (auto& kinds : skipped_) {
    for (size_t kind = 0; kind < 2; ++kind) {
      kinds[kind].to_go = std::min(kinds[kind].to_go, stride_[kind]);
    }
  }
  std::vector<PacketSample> taken = waiting_;
  waiting_.clear();
  return taken;
}

}  // namespace ganglion::agent::steer
