#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "base/status.h"
#include "nic/bytes.h"

struct mnl_socket;

namespace ganglion::nic {

// A netlink socket in the calling thread's network namespace.
class Netlink {
 public:
  struct Request {
    uint16_t type = 0;
    bool is_dump = false;
    Bytes header;  // The family's own, such as an ifinfomsg.
    uint16_t text_attribute = 0;
    std::string text;  // Sent as that attribute, unless empty.
  };

  static Result<Netlink> open(int bus);

  // Calls `see` with the payload of each reply. ENOENT comes back as Code::kNotFound.
  Status ask(const Request& request, const std::function<void(Bytes)>& see);
  int descriptor() const;

 private:
  Netlink();

  std::unique_ptr<mnl_socket, int (*)(mnl_socket*)> socket_;
  uint32_t sequence_ = 0;
};

// Calls `see` with the type and value of each attribute, up to the first that is malformed.
template <typename See>
void for_each_attribute(Bytes bytes, const See& see) {
  constexpr uint16_t kTypeBits = 0x3fff;
  while (bytes.size() >= 4) {
    const size_t size = load_native<uint16_t>(bytes.data());
    if (size < 4 || size > bytes.size()) return;
    see(load_native<uint16_t>(&bytes[2]) & kTypeBits, bytes.subspan(4, size - 4));
    bytes = after(bytes, (size + 3) & ~size_t{3});
  }
}

// The start of `bytes` as a T. What is missing reads as zero, as older kernels' structures need.
template <typename T>
T leading(Bytes bytes) {
  T value{};
  if (!bytes.empty()) std::memcpy(&value, bytes.data(), std::min(sizeof value, bytes.size()));
  return value;
}

template <typename T>
Bytes bytes_of(const T& value) {
  return {reinterpret_cast<const uint8_t*>(&value), sizeof value};
}

// Up to the first zero byte.
std::string text_of(Bytes value);

// The number of a generic netlink family's multicast group. Code::kNotFound if there is none.
Result<uint32_t> multicast_group(const std::string& family, std::string_view group);

}  // namespace ganglion::nic
