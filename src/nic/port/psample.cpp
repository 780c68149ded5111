#include "nic/port/psample.h"

#include <linux/genetlink.h>
#include <linux/psample.h>

#include <algorithm>

#include "nic/device/netlink.h"

namespace ganglion::nic {

std::optional<PacketSample> decode_psample(Bytes message) {
  const size_t size = leading<nlmsghdr>(message).nlmsg_len;
  if (size > message.size() || size < sizeof(nlmsghdr) + sizeof(genlmsghdr)) return std::nullopt;
  const Bytes payload = after(message.first(size), sizeof(nlmsghdr));
  if (leading<genlmsghdr>(payload).cmd != PSAMPLE_CMD_SAMPLE) return std::nullopt;

  // Newer than some kernel headers: the rate is a probability out of 2^32 - 1, as OVS gives it.
  constexpr int kRateIsProbability = 16;
  bool is_probability = false;
  uint32_t rate = 1;
  PacketSample sample;
  for_each_attribute(after(payload, sizeof(genlmsghdr)), [&](int type, Bytes value) {
    if (type == PSAMPLE_ATTR_SAMPLE_GROUP) sample.group = leading<uint32_t>(value);
    if (type == PSAMPLE_ATTR_SAMPLE_RATE) rate = std::max(leading<uint32_t>(value), 1U);
    if (type == PSAMPLE_ATTR_ORIGSIZE) sample.frame.wire_length = leading<uint32_t>(value);
    if (type == PSAMPLE_ATTR_DATA) sample.frame.bytes = value;
    if (type == kRateIsProbability) is_probability = true;
  });
  Frame& frame = sample.frame;
  if (frame.bytes.empty()) return std::nullopt;
  frame.weight = is_probability ? (uint64_t{UINT32_MAX} + rate / 2) / rate : rate;
  frame.wire_length = std::max<uint32_t>(frame.wire_length, frame.bytes.size());
  return sample;
}

}  // namespace ganglion::nic
