#pragma once

#include "nic/bytes.h"
#include "nic/packet/packet.h"

namespace ganglion::nic {

// The Internet checksum. It is 0 over bytes that hold their own.
inline uint16_t checksum(Bytes bytes, uint64_t sum = 0) {
  for (size_t index = 0; index < bytes.size(); ++index) {
    sum += index % 2 == 0 ? bytes[index] << 8 : bytes[index];
  }
  while (sum >> 16 != 0) sum = (sum & 0xffff) + (sum >> 16);
  return static_cast<uint16_t>(~sum);
}

// That of a transport header and what follows it.
inline uint16_t payload_checksum(Address source, Address destination, uint8_t next, Bytes payload) {
  if (next == protocol::kIcmp) return checksum(payload);
  // An IPv4 address's mapped form adds 0xffff, which is zero in this arithmetic.
  uint64_t sum = next + payload.size();
  for (const Address address : {source, destination}) {
    for (const uint32_t word : address.words()) sum += word;
  }
  return checksum(payload, sum);
}

}  // namespace ganglion::nic
