#pragma once

#include <cstdint>

#include "nic/bytes.h"

namespace ganglion::nic {

constexpr int64_t kSecond = 1'000'000'000;

// The values are the LINKTYPE numbers of capture files. Any other value may occur.
enum class LinkType : uint16_t {
  kNull = 0,
  kEthernet = 1,
  kRawLegacy = 12,
  kRaw = 101,
  kLoop = 108,
  kLinuxCooked = 113,
  kIpv4 = 228,
  kIpv6 = 229,
  kLinuxCooked2 = 276,
};

// A view of one captured frame. `bytes` may be shorter than `wire_length`.
struct Frame {
  Bytes bytes;
  int64_t time_ns = 0;  // Since the Unix epoch; never negative.
  uint32_t wire_length = 0;
  LinkType link = LinkType::kEthernet;
  uint32_t weight = 1;  // How many packets this one stands for: N in a 1:N sample. Never 0.
};

}  // namespace ganglion::nic
