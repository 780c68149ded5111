#pragma once

#include <vector>

#include "nic/bytes.h"
#include "nic/packet/packet.h"

namespace ganglion::nic {

// The inverse of parse(): an Ethernet frame that holds `packet` inside its framing. `payload` is
// the start of the packet's `payload_length` bytes, and the frame is cut after it, as in a capture
// with a snap length. Lengths and offsets are worked out; transport checksums are left at zero.
struct BuiltFrame {
  std::vector<uint8_t> bytes;
  uint32_t wire_length = 0;
};

BuiltFrame build_frame(const Packet& packet, Bytes payload = {});

}  // namespace ganglion::nic
