#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/status.h"

namespace ganglion::nic {

// An IP address as a 128-bit number. IPv4 is held in its IPv6-mapped form.
struct Address {
  uint64_t high = 0;
  uint64_t low = 0;

  static constexpr Address v4(uint32_t value) { return {0, 0xffff00000000ULL | value}; }
  static std::optional<Address> parse(std::string_view text);

  constexpr bool is_v4() const { return high == 0 && low >> 32 == 0xffff; }
  bool is_multicast_or_broadcast() const;

  // Keeps the first `bits` of the 128.
  constexpr Address masked(int bits) const {
    if (bits <= 64) return {bits == 0 ? 0 : high & ~0ULL << (64 - bits), 0};
    return {high, low & ~0ULL << (128 - bits)};
  }
  constexpr Address plus(uint64_t offset) const { return {high, low + offset}; }
  // The 32-bit words in network order; IPv4 is the last.
  std::array<uint32_t, 4> words() const;
  std::string to_string() const;

  auto operator<=>(const Address&) const = default;
};

// IPv4 prefixes count their length in the mapped form too, so 10.0.0.0/8 has 104 bits.
class Prefix {
 public:
  static constexpr int kV4Offset = 96;

  Prefix() = default;
  constexpr explicit Prefix(Address address, int bits = 128)
      : first_(address.masked(bits)), bits_(bits) {}

  // An address alone is that one host. Bits set beyond the prefix length are cleared.
  static Result<Prefix> parse(std::string_view text);

  Address first() const { return first_; }
  int bits() const { return bits_; }
  bool is_v4() const { return first_.is_v4(); }
  bool is_host() const { return bits_ == 128; }
  bool contains(Address address) const {
    return address.masked(bits_) == first_ && address.is_v4() == is_v4();
  }
  bool contains(const Prefix& other) const {
    return other.bits_ >= bits_ && contains(other.first_);
  }
  bool overlaps(const Prefix& other) const { return contains(other) || other.contains(*this); }
  // The longest prefix that holds this one and `address`, which must be of the same family.
  Prefix widened_to(Address address) const;
  // A host prints without a length.
  std::string to_string() const;

  auto operator<=>(const Prefix&) const = default;

 private:
  Address first_;
  int bits_ = 128;
};

using Mac = std::array<uint8_t, 6>;
std::string to_string(const Mac& mac);

}  // namespace ganglion::nic
