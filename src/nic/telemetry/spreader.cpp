#include "nic/telemetry/spreader.h"

#include <algorithm>
#include <functional>
#include <tuple>

#include "nic/frame.h"

namespace ganglion::nic {
namespace {

constexpr int64_t kSliceNs = kSecond / 10;
// Long flows get longer slices, up to a length that does not look like a jump of the clock.
constexpr int64_t kUsualMaxSlices = 1024;
constexpr int64_t kLongestSliceNs = 50 * kSecond;
constexpr size_t kSlicesPerTake = 256;
constexpr int64_t kMaxDelayNs = 3600 * kSecond;

uint64_t conversation_key(const Packet& p) {
  const auto end = [](Address address, uint16_t port) {
    return mix64(mix64(mix64(address.high) + address.low) + port);
  };
  return end(p.source, p.source_port) + end(p.destination, p.destination_port) + p.protocol;
}

size_t direction_of(const Packet& p) {
  return std::tie(p.source, p.source_port) < std::tie(p.destination, p.destination_port) ? 0 : 1;
}

}  // namespace

void FlowSpreader::add(const FlowRecord& flow) {
  if (is_full()) {
    ++counters_.refused;
    return;
  }
  const int64_t duration = flow.end_ns - flow.start_ns;
  const int64_t slice_ns = std::clamp(duration / kUsualMaxSlices, kSliceNs, kLongestSliceNs);
  const uint64_t slices = std::min(flow.packets, static_cast<uint64_t>(duration / slice_ns) + 2);
  Pending pending{flow, static_cast<uint32_t>(slices)};
  if (flow.start_ns < handed_out_ns_) {
    // Mirrored into the future, late flows keep their spacing. Piled up, they would be a spike.
    ++counters_.late;
    pending.flow.start_ns = handed_out_ns_ + (handed_out_ns_ - flow.start_ns) % kMaxDelayNs;
    pending.flow.end_ns = pending.flow.start_ns + duration;
  }
  Conversation& conversation = conversations_[conversation_key(flow.packet)];
  ++conversation.pending;
  conversation.seen[direction_of(flow.packet)] = true;
  conversation.flags[direction_of(flow.packet)] |= flow.packet.tcp_flags;

  if (free_slots_.empty()) {
    free_slots_.push_back(static_cast<uint32_t>(pending_.size()));
    pending_.emplace_back();
  }
  const uint32_t slot = free_slots_.back();
  free_slots_.pop_back();
  pending_[slot] = pending;
  schedule(slot);
}

// Each slice falls at random within its share of the duration, so that flows with the same coarse
// timestamps do not move in step.
void FlowSpreader::schedule(uint32_t slot) {
  const auto& [flow, slices, taken] = pending_[slot];
  const double progress = (taken + random_.unit()) / slices;
  const auto duration = static_cast<double>(flow.end_ns - flow.start_ns);
  due_.push_back({flow.start_ns + static_cast<int64_t>(progress * duration), slot});
  std::push_heap(due_.begin(), due_.end(), std::greater());
}

FlowSlice FlowSpreader::take_first() {
  std::pop_heap(due_.begin(), due_.end(), std::greater());
  const auto [time_ns, slot] = due_.back();
  due_.pop_back();
  handed_out_ns_ = time_ns;

  auto& [flow, slices, taken] = pending_[slot];
  const auto conversation = conversations_.find(conversation_key(flow.packet));
  const size_t opposite = 1 - direction_of(flow.packet);
  const double packets = taken == 0 ? 1 : static_cast<double>(flow.packets - 1) / (slices - 1);
  const FlowSlice slice{.flow = flow,
                        .time_ns = time_ns,
                        .weight = static_cast<float>(packets * flow.sampling_rate),
                        .is_first = taken == 0,
                        .answered = conversation->second.seen[opposite],
                        .reply_flags = conversation->second.flags[opposite]};
  if (++taken < slices) {
    schedule(slot);
  } else {
    free_slots_.push_back(slot);
    if (--conversation->second.pending == 0) conversations_.erase(conversation);
  }
  return slice;
}

std::span<const FlowSlice> FlowSpreader::take(int64_t time_ns) {
  slices_.clear();
  while (!due_.empty() && due_.front().time_ns <= time_ns && slices_.size() < kSlicesPerTake) {
    slices_.push_back(take_first());
  }
  return slices_;
}

}  // namespace ganglion::nic
