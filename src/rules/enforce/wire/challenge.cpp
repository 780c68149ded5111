#include "rules/enforce/wire/challenge.h"

#include <algorithm>
#include <random>

#include "nic/packet/checksum.h"
#include "rules/enforce/xdp/cookie.h"

namespace ganglion::rules {
namespace {

constexpr size_t kProvenSources = 65536;
constexpr uint64_t kProofTimeBits = 0xffffff;  // Seconds, which wrap after half a year.

void store_be(uint8_t*& at, uint64_t value, size_t size) {
  while (size > 0) *at++ = static_cast<uint8_t>(value >> 8 * --size);
}

void patch_be16(uint8_t* at, uint16_t value) { store_be(at, value, 2); }

}  // namespace

WireChallenge::WireChallenge() : proven_(kProvenSources) {
  std::random_device entropy;
  for (auto& word : secret_) word = uint64_t{entropy()} << 32 | entropy();
}

bool WireChallenge::is_syn(const nic::Packet& packet) {
  namespace tcp = nic::tcp;
  return (packet.tcp_flags & (tcp::kFin | tcp::kSyn | tcp::kRst | tcp::kAck)) == tcp::kSyn;
}

uint32_t WireChallenge::cookie(const nic::Packet& p, uint64_t epoch) const {
  return static_cast<uint32_t>(syn_cookie(
      secret_.data(), {p.source.high, p.source.low}, {p.destination.high, p.destination.low},
      uint32_t{p.source_port} << 16 | p.destination_port, epoch));
}

uint64_t WireChallenge::hash_of(nic::Address source) const {
  return syn_cookie(secret_.data(), {source.high, source.low}, {}, 0, UINT32_MAX);
}

bool WireChallenge::is_proven(nic::Address source, int64_t now_ns) const {
  const uint64_t hash = hash_of(source);
  const uint64_t entry = proven_[hash % kProvenSources].load(std::memory_order_relaxed);
  const uint64_t age = (now_ns / nic::kSecond - entry) & kProofTimeBits;
  return (entry ^ hash) <= kProofTimeBits && age * nic::kSecond < PROOF_LASTS_NS;
}

bool WireChallenge::accept_proof(const nic::Packet& packet, int64_t now_ns) {
  const uint64_t epoch = now_ns >> COOKIE_EPOCH_SHIFT;
  if ((packet.tcp_flags & nic::tcp::kRst) == 0 ||
      (packet.sequence != cookie(packet, epoch) && packet.sequence != cookie(packet, epoch - 1))) {
    return false;
  }
  const uint64_t hash = hash_of(packet.source);
  proven_[hash % kProvenSources].store(
      (hash & ~kProofTimeBits) | (now_ns / nic::kSecond & kProofTimeBits),
      std::memory_order_relaxed);
  return true;
}

void WireChallenge::answer(const nic::Frame& frame, const nic::Packet& syn, int64_t now_ns,
                           Answers& answers) const {
  constexpr size_t kTcpSize = 20;
  if (answers.count_ == answers.frames_.size()) return;
  uint8_t* const start = answers.bytes_[answers.count_].data();
  uint8_t* at = std::copy_n(frame.bytes.data(), 14 + 4 * syn.framing.vlan_count, start);
  std::swap_ranges(start, start + 6, start + 6);

  uint8_t* const ip = at;
  const bool v4 = syn.destination.is_v4();
  if (v4) {
    store_be(at, 0x4500002800004000, 8);  // 40 bytes, not to be fragmented.
    store_be(at, 0x40060000, 4);          // A TTL of 64, and TCP.
  } else {
    store_be(at, 0x6000000000140640, 8);  // 20 bytes of TCP, and 64 hops.
  }
  for (const nic::Address address : {syn.destination, syn.source}) {
    if (!v4) store_be(at, address.high, 8);
    store_be(at, address.low, v4 ? 4 : 8);
  }
  if (v4) patch_be16(ip + 10, nic::checksum({ip, at}));

  uint8_t* const tcp = at;
  store_be(at, uint64_t{syn.destination_port} << 48 | uint64_t{syn.source_port} << 32, 8);
  store_be(at, cookie(syn, now_ns >> COOKIE_EPOCH_SHIFT), 4);
  store_be(at, 0x5012000000000000, 8);  // SYN and ACK, with no window.
  patch_be16(tcp + 16, nic::payload_checksum(syn.destination, syn.source, nic::protocol::kTcp,
                                             {tcp, kTcpSize}));
  answers.frames_[answers.count_++] = {
      {start, at}, frame.time_ns, static_cast<uint32_t>(at - start)};
}

}  // namespace ganglion::rules
