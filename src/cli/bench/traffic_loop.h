#pragma once

#include <array>
#include <string_view>

#include "base/huge_vector.h"
#include "nic/frame.h"
#include "nic/packet/packet.h"

namespace ganglion::cli {

struct Workload {
  std::string_view name;
  double flood_share;
  uint8_t protocol;
  bool spread;
};

constexpr std::array<Workload, 4> kWorkloads{
    {{"spoofed SYN flood", 1, nic::protocol::kTcp, false},
     {"carpet-bombed amplification", 1, nic::protocol::kUdp, true},
     {"half flood, half benign", 0.5, nic::protocol::kTcp, false},
     {"benign", 0, nic::protocol::kTcp, false}}};

// A loop of frames in memory whose flood packets get new sources on every pass. A frame holds its
// packet's headers and the start of its payload.
class TrafficLoop {
 public:
  explicit TrafficLoop(const Workload& workload);

  // Makes each frame as long on the wire as what it holds, so that a port will send it, and
  // closes the gaps between them.
  void trim();
  // Up to `count` more frames, but never past the end of a pass.
  std::span<const nic::Frame> next(size_t count = SIZE_MAX);

 private:
  HugeVector<uint8_t> bytes_;  // As a NIC's buffers are.
  HugeVector<nic::Frame> frames_;
  std::vector<size_t> spoofed_;
  size_t next_frame_ = 0;
  size_t next_spoofed_ = 0;
  int64_t time_ns_ = 0;
  uint32_t sources_ = 0;
};

}  // namespace ganglion::cli
