#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <span>

namespace ganglion::nic {

static_assert(std::endian::native == std::endian::little, "Ganglion needs a little-endian CPU");

using Bytes = std::span<const uint8_t>;

// These loads do not check bounds: check a header's size once, then read its fields.
template <typename T>
T load_native(const uint8_t* at) {
  T value;
  std::memcpy(&value, at, sizeof value);
  return value;
}

inline uint16_t load_be16(const uint8_t* at) {
  return __builtin_bswap16(load_native<uint16_t>(at));
}
inline uint32_t load_be32(const uint8_t* at) {
  return __builtin_bswap32(load_native<uint32_t>(at));
}
inline uint64_t load_be64(const uint8_t* at) {
  return __builtin_bswap64(load_native<uint64_t>(at));
}

// What follows the first `count` bytes; empty when there are fewer.
inline Bytes after(Bytes bytes, size_t count) {
  return count < bytes.size() ? bytes.subspan(count) : Bytes();
}

}  // namespace ganglion::nic
