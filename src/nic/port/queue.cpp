#include "nic/port/queue.h"

#include <algorithm>
#include <ctime>

#include "nic/packet/link_layer.h"

namespace ganglion::nic {

std::string_view name(Loss loss) {
  constexpr std::array<std::string_view, kLossCount> kNames{
      "device_full", "damaged",  "ring_full",      "no_buffer",  "verdict",
      "cut_short",   "too_long", "send_ring_full", "send_failed"};
  return kNames[static_cast<size_t>(loss)];
}

uint64_t PortCounters::lost_receiving() const {
  return lost(Loss::kDeviceFull) + lost(Loss::kDamaged) + lost(Loss::kRingFull) +
         lost(Loss::kNoBuffer);
}

uint64_t PortCounters::lost_sending() const {
  return lost(Loss::kCutShort) + lost(Loss::kTooLong) + lost(Loss::kSendRingFull) +
         lost(Loss::kSendFailed);
}

Result<std::span<const Frame>> Queue::receive() {
  Result<std::span<const Frame>> frames = fetch();
  burst_ = frames.ok() ? *frames : std::span<const Frame>();
  if (burst_.empty()) return frames;
  uint64_t bytes = 0;
  for (const Frame& frame : burst_) bytes += frame.wire_length;
  received_.add(burst_.size());
  received_bytes_.add(bytes);
  return frames;
}

void Queue::send_burst(std::span<const Frame> frames, std::span<const Verdict> verdicts,
                       Queue* origin) {
  std::array<const Frame*, kMaxBurst> fit;
  size_t count = 0;
  for (size_t index = 0; index < frames.size(); ++index) {
    const Frame& frame = frames[index];
    const size_t size = frame.bytes.size();
    const size_t whole = takes_cut_frames_ ? size : std::max<size_t>(frame.wire_length, size);
    if (index < verdicts.size() && verdicts[index] == Verdict::kDrop) {
      origin->count_lost(Loss::kVerdict);
    } else if (frame.link != LinkType::kEthernet || longest_frame_ == 0) {
      count_lost(Loss::kSendFailed);
    } else if (whole > longest_frame_) {
      count_lost(Loss::kTooLong);
    } else if (size < std::max(whole, kEthernetHeaderSize)) {
      count_lost(Loss::kCutShort);
    } else {
      fit[count++] = &frame;
    }
  }
  if (count > 0) transmit(std::span(fit).first(count), origin);
}

void Queue::send(std::span<const Frame> frames) {
  for (size_t start = 0; start < frames.size(); start += kMaxBurst) {
    send_burst(frames.subspan(start, std::min(kMaxBurst, frames.size() - start)), {}, nullptr);
  }
}

void Queue::forward(Queue& from, std::span<const Verdict> verdicts) {
  send_burst(from.burst_, verdicts, &from);
  from.burst_ = {};
}

void Queue::count_sent(uint64_t packets, uint64_t bytes) {
  sent_.add(packets);
  sent_bytes_.add(bytes);
}

void Queue::count_lost(Loss loss, uint64_t packets) {
  losses_[static_cast<size_t>(loss)].add(packets);
}

void Queue::add_counts_to(PortCounters& total) const {
  total.received += received_.get();
  total.received_bytes += received_bytes_.get();
  total.sent += sent_.get();
  total.sent_bytes += sent_bytes_.get();
  for (size_t index = 0; index < kLossCount; ++index) total.losses[index] += losses_[index].get();
}

int64_t unix_time_ns() {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  return now.tv_sec * kSecond + now.tv_nsec;
}

}  // namespace ganglion::nic
