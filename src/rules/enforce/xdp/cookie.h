// The challenge's cookie, for the XDP program and the wire. It is both C and C++.
#pragma once

#include "layout.h"

#define PROOF_LASTS_NS (600 * 1000000000ULL)
#define COOKIE_EPOCH_SHIFT 34  // About 17 seconds.
#define COOKIE_INLINE static inline __attribute__((always_inline))

COOKIE_INLINE __u64 sip_rotated(__u64 word, int bits) { return word << bits | word >> (64 - bits); }

COOKIE_INLINE void sip_round(__u64* v) {
  v[0] += v[1];
  v[2] += v[3];
  v[1] = sip_rotated(v[1], 13) ^ v[0];
  v[3] = sip_rotated(v[3], 16) ^ v[2];
  v[0] = sip_rotated(v[0], 32) + v[3];
  v[2] += v[1];
  v[1] = sip_rotated(v[1], 17) ^ v[2];
  v[3] = sip_rotated(v[3], 21) ^ v[0];
  v[2] = sip_rotated(v[2], 32);
}

COOKIE_INLINE void sip_absorb(__u64* v, __u64 word) {
  v[3] ^= word;
  sip_round(v);
  v[0] ^= word;
}

// SipHash's rounds, one for each word and three to finish, over the connection and the epoch.
COOKIE_INLINE __u64 syn_cookie(const __u64* secret, struct XdpAddress source,
                               struct XdpAddress destination, __u32 ports, __u64 epoch) {
  __u64 v[] = {secret[0] ^ 0x736f6d6570736575, secret[1] ^ 0x646f72616e646f6d,
               secret[0] ^ 0x6c7967656e657261, secret[1] ^ 0x7465646279746573};
  sip_absorb(v, source.high);
  sip_absorb(v, source.low);
  sip_absorb(v, destination.high);
  sip_absorb(v, destination.low);
  sip_absorb(v, epoch << 32 | ports);
  v[2] ^= 0xff;
  sip_round(v);
  sip_round(v);
  sip_round(v);
  return v[0] ^ v[1] ^ v[2] ^ v[3];
}
