#pragma once

#include <cstdint>

#include "nic/packet/packet.h"

namespace ganglion::nic {

// One direction of a flow, as an exporter summed it up.
struct FlowRecord {
  // What its packets share. The lengths are means, and the TCP flags are those of all packets.
  Packet packet;
  int64_t start_ns = 0;  // Since the Unix epoch; never negative, and never after the end.
  int64_t end_ns = 0;
  uint64_t packets = 0;  // As the exporter counted them: not multiplied by the rate. Never 0.
  uint64_t bytes = 0;    // Likewise; 0 if the record does not say.
  uint32_t sampling_rate = 1;
  bool sampled = false;  // Also true, with a rate of 1, while a sampler's rate is not yet known.
};

// The part of a flow that is taken to have passed at one moment.
struct FlowSlice {
  FlowRecord flow;
  int64_t time_ns = 0;
  float weight = 1;         // Packets on the wire.
  bool is_first = false;    // The first slice is the flow's first packet alone.
  bool answered = false;    // A record of the opposite direction was seen too,
  uint8_t reply_flags = 0;  // with these TCP flags.
};

}  // namespace ganglion::nic
