#include "cli/bench/traffic_loop.h"

#include "agent/synthetic/benign.h"

namespace ganglion::cli {
namespace {

constexpr size_t kLoopFrames = 200'000;
constexpr size_t kSlot = 128;
constexpr size_t kSourceOffset = 26;
constexpr int64_t kGapNs = 100;

}  // namespace

TrafficLoop::TrafficLoop(const Workload& workload) {
  Random random(1);
  nic::FrameStore benign;
  nic::FrameStore flood;
  agent::TrafficWriter benign_writer(benign, {}, random);
  agent::TrafficWriter flood_writer(flood, {}, random);
  while (benign.size() < kLoopFrames) write_background(benign_writer, 60);
  for (size_t index = 0; index < kLoopFrames; ++index) {
    nic::Packet p = workload.protocol == nic::protocol::kTcp
                        ? flood_writer.client_syn(443)
                        : flood_writer.inbound(workload.protocol, 4000, 1200);
    if (p.is_udp()) p.source_port = 123;
    if (workload.spread) p.destination = p.destination.masked(120).plus(random.below(256));
    flood_writer.send(0, p);
  }
  const std::array sources{benign.frames(), flood.frames()};
  std::array<size_t, 2> next{};
  bytes_.resize(kLoopFrames * kSlot);
  for (size_t index = 0; index < kLoopFrames; ++index) {
    const size_t from = random.chance(workload.flood_share) ? 1 : 0;
    nic::Frame frame = sources[from][next[from]++];
    const size_t size = std::min(frame.bytes.size(), kSlot);
    std::memcpy(&bytes_[index * kSlot], frame.bytes.data(), size);
    frame.bytes = nic::Bytes(bytes_).subspan(index * kSlot, size);
    frames_.push_back(frame);
    if (from == 1) spoofed_.push_back(index);
  }
}

void TrafficLoop::trim() {
  uint8_t* end = bytes_.data();
  for (nic::Frame& frame : frames_) {
    frame.wire_length = frame.bytes.size();
    std::memmove(end, frame.bytes.data(), frame.wire_length);
    frame.bytes = {end, frame.wire_length};
    end += frame.wire_length;
  }
}

std::span<const nic::Frame> TrafficLoop::next(size_t count) {
  if (next_frame_ == frames_.size()) next_frame_ = next_spoofed_ = 0;
  const auto frames =
      std::span(frames_).subspan(next_frame_, std::min(count, frames_.size() - next_frame_));
  next_frame_ += frames.size();
  for (nic::Frame& frame : frames) frame.time_ns = time_ns_ += kGapNs;
  for (; next_spoofed_ < spoofed_.size() && spoofed_[next_spoofed_] < next_frame_;
       ++next_spoofed_) {
    // An odd multiplier visits every address once, in no order that a table could exploit.
    const uint32_t source = ++sources_ * 2654435761U;
    const size_t start = frames_[spoofed_[next_spoofed_]].bytes.data() - bytes_.data();
    std::memcpy(&bytes_[start + kSourceOffset], &source, sizeof source);
  }
  return frames;
}

}  // namespace ganglion::cli
