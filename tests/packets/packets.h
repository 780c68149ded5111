#pragma once

#include <string>
#include <vector>

#include "base/random.h"
#include "nic/capture/frame_store.h"
#include "nic/packet/packet.h"

namespace ganglion::test {

// No wrapping, each kind of tag, each tunnel over both IP versions, and a mixture.
std::vector<nic::Framing> every_framing();

// Fields come from small sets, so that random matches and random packets often agree.
nic::Packet random_packet(Random& random, const nic::Framing& framing, bool v4);

// Throws if the capture cannot be read.
nic::FrameStore load_capture(const std::string& path);

// For each Ethernet frame, whether libpcap, which is tcpdump's engine, accepts it.
// Throws if the filter does not compile.
std::vector<bool> libpcap_matches(const std::string& filter, const std::vector<nic::Frame>& frames);

// The share of the frames that any of the filters accepts.
double libpcap_share(const std::vector<std::string>& filters,
                     const std::vector<nic::Frame>& frames);

}  // namespace ganglion::test
