#include "nic/address.h"

#include <arpa/inet.h>

#include <algorithm>
#include <bit>
#include <charconv>

#include "nic/bytes.h"

namespace ganglion::nic {

std::optional<Address> Address::parse(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) return std::nullopt;
  const std::string terminated(text);
  std::array<uint8_t, 16> bytes{};
  if (inet_pton(AF_INET, terminated.c_str(), bytes.data()) == 1) return v4(load_be32(bytes.data()));
  if (inet_pton(AF_INET6, terminated.c_str(), bytes.data()) != 1) return std::nullopt;
  return Address{load_be64(bytes.data()), load_be64(&bytes[8])};
}

bool Address::is_multicast_or_broadcast() const {
  return is_v4() ? static_cast<uint32_t>(low) >= 0xe0000000 : high >> 56 == 0xff;
}

std::array<uint32_t, 4> Address::words() const {
  return {static_cast<uint32_t>(high >> 32), static_cast<uint32_t>(high),
          static_cast<uint32_t>(low >> 32), static_cast<uint32_t>(low)};
}

std::string Address::to_string() const {
  std::array<uint32_t, 4> network = words();
  for (uint32_t& word : network) word = htonl(word);
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(is_v4() ? AF_INET : AF_INET6, &network[is_v4() ? 3 : 0], text.data(), text.size());
  return text.data();
}

Result<Prefix> Prefix::parse(std::string_view text) {
  const size_t slash = text.find('/');
  const std::string_view address_text = text.substr(0, slash);
  const auto address = Address::parse(address_text);
  if (!address) return invalid("'{}' is not an IP address or prefix", text);
  if (slash == std::string_view::npos) return Prefix(*address);

  const int offset = address_text.find(':') == std::string_view::npos ? kV4Offset : 0;
  const std::string_view digits = text.substr(slash + 1);
  int length = -1;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), length);
  if (error != std::errc() || end != digits.data() + digits.size() || length < 0 ||
      length > 128 - offset) {
    return invalid("'{}' needs a prefix length from 0 to {}", text, 128 - offset);
  }
  return Prefix(*address, offset + length);
}

Prefix Prefix::widened_to(Address address) const {
  const int shared = first_.high != address.high ? std::countl_zero(first_.high ^ address.high)
                                                 : 64 + std::countl_zero(first_.low ^ address.low);
  return Prefix(first_, std::min(bits_, shared));
}

std::string Prefix::to_string() const {
  if (is_host()) return first_.to_string();
  return fmt::format("{}/{}", first_.to_string(), bits_ - (is_v4() ? kV4Offset : 0));
}

std::string to_string(const Mac& mac) {
  return fmt::format("{:02x}:{:02x}:{:02x}:{:02x}:{:02x}:{:02x}", mac[0], mac[1], mac[2], mac[3],
                     mac[4], mac[5]);
}

}  // namespace ganglion::nic
