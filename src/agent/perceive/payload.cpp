#include "agent/perceive/payload.h"

#include <algorithm>
#include <string_view>

#include "base/random.h"

namespace ganglion::agent {
namespace {

constexpr size_t kDnsHeaderSize = 12;
constexpr size_t kMaxHashedPath = 48;

// Resolvers randomise the case of names.
uint32_t hash_ignoring_case(nic::Bytes bytes) {
  uint64_t hash = 0;
  for (const uint8_t byte : bytes) hash = hash * 131 + (byte | 0x20U);
  return static_cast<uint32_t>(mix64(hash));
}

// Tunnels need room for data: a long name, or a record type whose answer is free-form.
bool has_room_for_data(size_t name_size, size_t longest_label, uint16_t type) {
  constexpr uint16_t kCname = 5;
  constexpr uint16_t kNull = 10;
  constexpr uint16_t kPointer = 12;
  constexpr uint16_t kMail = 15;
  constexpr uint16_t kText = 16;
  constexpr uint16_t kFirstPrivate = 65280;
  if (type == kPointer) return false;
  if (type == kNull || type >= kFirstPrivate) return true;
  if (type == kText || type == kCname || type == kMail) return longest_label >= 18;
  return name_size >= 90 || longest_label >= 40;
}

}  // namespace

uint32_t hash_bytes(nic::Bytes bytes) {
  uint64_t hash = 1;
  for (; bytes.size() >= 8; bytes = bytes.subspan(8)) {
    hash = mix64(hash ^ nic::load_native<uint64_t>(bytes.data()));
  }
  for (const uint8_t byte : bytes) hash = hash * 257 + byte;
  return static_cast<uint32_t>(mix64(hash));
}

std::optional<DnsQuery> read_dns_query(nic::Bytes payload, size_t stated_size) {
  constexpr uint32_t kOneQuestionNoAnswer = 0x00010000;
  if (payload.size() <= kDnsHeaderSize || (payload[2] & 0xf8) != 0 ||
      nic::load_be32(&payload[4]) != kOneQuestionNoAnswer) {
    return std::nullopt;
  }
  const nic::Bytes name = payload.subspan(kDnsHeaderSize);
  size_t end = 0;
  size_t last_label = 0;
  size_t domain = 0;
  size_t longest = 0;
  for (; end < name.size() && name[end] != 0; end += size_t{name[end]} + 1) {
    if (name[end] > 63 || end > 255) return std::nullopt;
    longest = std::max<size_t>(longest, name[end]);
    domain = last_label;
    last_label = end;
  }
  if (end + 3 > name.size()) {
    constexpr size_t kRoomForOptions = 56;
    const size_t name_size = stated_size - std::min(stated_size, kRoomForOptions);
    return DnsQuery{hash_ignoring_case(name), 0, has_room_for_data(name_size, longest, 1)};
  }
  return DnsQuery{hash_ignoring_case(name.first(end)),
                  hash_ignoring_case(name.subspan(domain, end - domain)),
                  has_room_for_data(end, longest, nic::load_be16(&name[end + 1]))};
}

std::optional<uint32_t> read_http_path(nic::Bytes payload) {
  const std::string_view text(reinterpret_cast<const char*>(payload.data()), payload.size());
  if (text.size() < 6 || (text[0] != 'G' && text[0] != 'P' && text[0] != 'H')) return std::nullopt;
  for (const std::string_view method : {"GET /", "POST /", "HEAD /", "PUT /"}) {
    if (!text.starts_with(method)) continue;
    const std::string_view path = text.substr(method.size(), kMaxHashedPath);
    const auto* end =
        std::find_if(path.begin(), path.end(), [](char c) { return c == ' ' || c == '?'; });
    return hash_bytes(payload.subspan(method.size(), static_cast<size_t>(end - path.begin())));
  }
  return std::nullopt;
}

}  // namespace ganglion::agent
