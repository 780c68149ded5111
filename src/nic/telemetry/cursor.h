#pragma once

#include "nic/bytes.h"

namespace ganglion::nic {

// Reads big-endian values in turn. A read past the end gives nothing or 0, and so do all after it.
class Cursor {
 public:
  explicit Cursor(Bytes bytes) : rest_(bytes) {}

  bool ok() const { return ok_; }
  Bytes rest() const { return rest_; }

  Bytes take(size_t count) {
    ok_ = ok_ && count <= rest_.size();
    const Bytes taken = ok_ ? rest_.first(count) : Bytes();
    rest_ = ok_ ? rest_.subspan(count) : Bytes();
    return taken;
  }
  uint8_t u8() {
    const Bytes bytes = take(1);
    return ok_ ? bytes[0] : 0;
  }
  uint16_t u16() {
    const Bytes bytes = take(2);
    return ok_ ? load_be16(bytes.data()) : 0;
  }
  uint32_t u32() {
    const Bytes bytes = take(4);
    return ok_ ? load_be32(bytes.data()) : 0;
  }

 private:
  Bytes rest_;
  bool ok_ = true;
};

inline bool is_zero_padding(Bytes bytes) {
  uint8_t bits = 0;
  for (const uint8_t byte : bytes) bits |= byte;
  return bits == 0;
}

}  // namespace ganglion::nic
