#pragma once

#include <bit>
#include <cstdint>
#include <cstring>

namespace ganglion::llm {

static_assert(std::endian::native == std::endian::little, "model files are read in place");

template <typename T>
T load(const uint8_t* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

template <typename T>
void store(uint8_t* bytes, T value) {
  std::memcpy(bytes, &value, sizeof value);
}

constexpr size_t divide_up(size_t value, size_t unit) { return (value + unit - 1) / unit; }
constexpr size_t round_up(size_t value, size_t unit) { return divide_up(value, unit) * unit; }

}  // namespace ganglion::llm
