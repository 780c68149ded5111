#pragma once

#include "agent/perceive/vector.h"
#include "base/random.h"
#include "nic/frame.h"
#include "nic/packet/packet.h"

namespace ganglion::agent {

// What the traffic was seen through.
enum class Basis : uint8_t { kPackets, kSamples, kFlowRecords, kSampledFlowRecords };

// A packet with what perception learned about it.
struct Observation {
  nic::Packet packet;
  int64_t time = 0;      // Nanoseconds on the capture clock.
  uint64_t flow = 0;     // The same in both directions, but for its lowest bit.
  uint32_t content = 0;  // A hash of the URL path or DNS domain, or the bytes that a login sent.
  float weight = 1;      // How many packets this one stands for in a sample.
  Vector vector = Vector::kTrusted;
  bool is_probe = false;  // It approaches a host or port without being asked.
  Basis basis = Basis::kPackets;
  uint32_t sampling_rate = 1;

  bool is_sampled() const {
    return basis == Basis::kSamples || basis == Basis::kSampledFlowRecords;
  }
  bool is_from_record() const { return basis >= Basis::kFlowRecords; }
};

// One wide multiply, folded: good enough to index tables, and it runs five times for each packet.
inline uint64_t hash_of(nic::Address address, uint64_t salt) {
  __extension__ using Wide = unsigned __int128;
  const Wide product = Wide{address.low ^ 0x9e3779b97f4a7c15ULL} *
                       (address.high + (salt + 1) * 0xd6e8feb86659fd93ULL);
  return static_cast<uint64_t>(product >> 64) ^ static_cast<uint64_t>(product);
}

// The block within which carpet bombing and sweeps are looked for: a /24, or an IPv6 /48.
inline nic::Prefix block_of(nic::Address address) {
  return address.is_v4() ? nic::Prefix(address, 120) : nic::Prefix(address, 48);
}

inline double seconds_between(int64_t earlier, int64_t later) {
  return static_cast<double>(later - earlier) / nic::kSecond;
}

}  // namespace ganglion::agent
