#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace ganglion::agent {

// A number with a unit, where it stands in a text.
struct Quantity {
  enum Kind : uint8_t { kTime, kShare, kBitRate, kPacketRate };

  Kind kind = kTime;
  // In seconds, as a share, or per second. Empty for "0,1%", "-5 ms" and "10-20 ms", which would
  // otherwise be read as some other number.
  std::optional<double> value;
  size_t begin = 0;
  size_t end = 0;
};

std::vector<Quantity> find_quantities(std::string_view text);

// "20 Mbit/s", "20mbit" or "1.5 Gbps", in bits a second.
Result<double> parse_bit_rate(std::string_view text);

}  // namespace ganglion::agent
