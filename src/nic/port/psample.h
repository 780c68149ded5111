#pragma once

#include <optional>

#include "nic/frame.h"

namespace ganglion::nic {

struct PacketSample {
  uint32_t group = 0;
  Frame frame;  // Its weight is the sampling rate. It has no time.
};

// Decodes one netlink message of the psample family. The frame points into it.
std::optional<PacketSample> decode_psample(Bytes message);

}  // namespace ganglion::nic
