// What the XDP program and its loader share. It is both C and C++. A running program outlives the
// binary that loaded it, so any change here needs a new number in the program's name.
#pragma once

#include <linux/types.h>

#define XDP_PROGRAM_NAME ganglion_rules2

// NOLINTBEGIN(performance-enum-size): C has no enum of a chosen size.
enum {
  kXdpRules = 1024,
  kXdpRanges = 48,
  kXdpSources = 96,
  kXdpAllowed = 1024,
  kXdpWords = kXdpRules / 64,
  kXdpBuckets = 2048,
  kXdpAllowBits = 65536,
};

// The numbers of rules::Action and rules::Field.
enum { kXdpDrop, kXdpRateLimit, kXdpChallenge };
enum {
  kXdpProtocol,
  kXdpLaterFragment,
  kXdpSourcePort,
  kXdpDestinationPort,
  kXdpTcpFlags,
  kXdpTcpHeaderLength,
  kXdpTcpFirstOption,
  kXdpTcpWindow,
  kXdpIcmpType,
  kXdpIcmpCode,
  kXdpLength,
  kXdpTtl,
};

// The index has a row for each of these. The first three are the parts of the destination.
enum {
  kXdpBySite,
  kXdpBySubnet,
  kXdpByHost,
  kXdpBySource,
  kXdpBySourcePort,
  kXdpByDestinationPort,
  kXdpRows,
};

// NOLINTEND(performance-enum-size)

// As nic::Address.
struct XdpAddress {
  __u64 high;
  __u64 low;
};

struct XdpRange {
  __u32 field;
  __u32 low;
  __u32 high;
};

struct XdpRule {
  struct XdpAddress first;  // Of the destination prefix.
  struct XdpAddress mask;
  struct XdpAddress source_first;  // Of the source prefix; both are zero for none.
  struct XdpAddress source_mask;
  __u64 tags;        // A 1, then 12 bits for each VLAN from the outermost.
  __u64 expires_ns;  // On CLOCK_MONOTONIC.
  __u8 mac[6];
  __u8 has_mac;
  __u8 is_v4;
  __u8 is_outer;
  __u8 has_source_net;
  __u8 unused[6];
  __u16 fields;  // A bit for each that has ranges.
  __u16 slot;    // Of its counters and its meter, which stay put when the table is replaced.
  __u8 action;
  __u8 range_count;
  __u8 source_count;
  __u8 spared_count;  // These follow the sources.
  __u32 packets_per_second;
  __u32 gap_ns;  // Between the packets that a rate limit allows.
  __u64 burst_ns;
  struct XdpRange ranges[kXdpRanges];
  struct XdpAddress sources[kXdpSources];
};

// One part of a packet, hashed to a bucket, against the rules that it might match. Rules are bits
// in kXdpWords words, and a summary has a bit for each word that is not zero.
struct XdpRow {
  __u64 summary_of_any;
  __u64 any[kXdpWords];  // The rules that belong in every bucket.
  __u16 summaries[kXdpBuckets];
  __u64 buckets[kXdpBuckets][kXdpWords];
};

// Spares most packets a search of the allowlist's trie, which costs as much as all the rest. Each
// entry sets the bit for its first address under the mask. IPv6 comes first, and then IPv4.
struct XdpAllowFilter {
  struct XdpAddress masks[2][2];  // Of the shortest of the short entries, and of the long ones.
  __u64 bits[kXdpAllowBits / 64];
};

// Never changed once the program can see it.
struct XdpTable {
  __u64 secret[2];
  __u32 rule_count;
  __u8 has_challenge;
  __u8 allows_sources;
  __u8 allows_destinations;
  __u8 unused;
  struct XdpAllowFilter allow_filters[2];  // For sources, and for destinations.
  struct XdpRow index[kXdpRows];
  struct XdpRule rules[kXdpRules];
};

struct XdpCounters {
  __u64 packets;
  __u64 dropped;
};

struct XdpAllowKey {
  __u32 bits;  // Counted from the next member.
  __u16 is_destination;
  __u16 is_v4;
  __be32 address[4];
};

static inline __u32 xdp_bucket(__u64 value) { return value * 0x9e3779b97f4a7c15ULL >> 53; }

static inline __u32 xdp_allow_bit(struct XdpAddress address, struct XdpAddress mask) {
  const __u64 mixed = (address.high & mask.high) * 0xff51afd7ed558ccdULL;
  return ((mixed ^ mixed >> 32) + (address.low & mask.low)) * 0x9e3779b97f4a7c15ULL >> 48;
}

// IPv4 is cut at /16 and /24, and IPv6 at /48 and /64.
static inline __u64 xdp_part(struct XdpAddress address, int is_v4, int row) {
  if (row == kXdpBySite) return is_v4 ? address.low >> 16 : address.high >> 16;
  if (row == kXdpBySubnet) return is_v4 ? address.low >> 8 & 0xff : address.high & 0xffff;
  return is_v4 ? address.low & 0xff : address.low;
}
