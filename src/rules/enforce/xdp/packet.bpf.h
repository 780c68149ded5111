// Reads a frame as nic::parse() and rules::value_of() do, short of opening tunnels.
#pragma once

#include <linux/bpf.h>
#include <linux/if_ether.h>
#include <linux/in.h>
#include <linux/ip.h>
#include <linux/ipv6.h>
#include <linux/tcp.h>
// These need the kernel's types first.
#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

#include "layout.h"

#define INLINE static __always_inline
#define V4_MAPPED 0xffff00000000ULL

enum { kFin = 1, kSyn = 2, kRst = 4, kAck = 16 };

struct Packet {
  struct XdpAddress source;
  struct XdpAddress destination;
  __u64 tags;
  __u64 now;
  __u32 values[16];  // By field.
  __u32 fields;      // A bit for each that the packet has.
  __u32 sequence;
  __u32 frame_size;
  __u16 mac[3];
  __u8 is_v4;
  __u8 network_offset;
  __u8 may_be_tunnel;
};

struct Tick {
  __u64 jiffies;
  __u64 ns;
};

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct Tick);
} tick SEC(".maps");

// Even the coarse clock is a call, but the verifier turns these two into loads. Cores that race
// here leave a time that is one tick old at worst.
INLINE __u64 now_ns(void) {
  const __u32 zero = 0;
  volatile struct Tick* last = bpf_map_lookup_elem(&tick, &zero);
  if (!last) return bpf_ktime_get_coarse_ns();
  const __u64 jiffies = bpf_jiffies64();
  if (last->jiffies == jiffies) return last->ns;
  const __u64 now = bpf_ktime_get_coarse_ns();
  last->ns = now;
  last->jiffies = jiffies;
  return now;
}

INLINE __u32 be16(const __u8* at) { return bpf_ntohs(*(const __u16*)at); }
INLINE __u32 be32(const __u8* at) { return bpf_ntohl(*(const __u32*)at); }
INLINE __u64 be64(const __u8* at) { return bpf_be64_to_cpu(*(const __u64*)at); }

// The bits of the fields from `first` to `last`.
INLINE __u32 field_bits(int first, int last) { return (2 << last) - (1 << first); }

INLINE int is_tunnel_protocol(__u32 protocol) {
  return protocol == IPPROTO_IPIP || protocol == IPPROTO_IPV6 || protocol == IPPROTO_GRE;
}
INLINE int is_tunnel_port(__u32 port) { return port == 2152 || port == 4789 || port == 6081; }

// `size` is what the IP header states, which leaves out the frame's padding.
INLINE void read_transport(struct Packet* p, const __u8* at, const __u8* end, __u32 size) {
  const __u32 protocol = p->values[kXdpProtocol];
  if (size < 4 || at + 4 > end) return;
  if (protocol == IPPROTO_UDP) {
    p->values[kXdpSourcePort] = be16(at);
    p->values[kXdpDestinationPort] = be16(at + 2);
    p->fields |= field_bits(kXdpSourcePort, kXdpDestinationPort);
    p->may_be_tunnel = is_tunnel_port(be16(at + 2));
    return;
  }
  if (protocol == (p->is_v4 ? IPPROTO_ICMP : IPPROTO_ICMPV6) && size >= 8) {
    p->values[kXdpIcmpType] = at[0];
    p->values[kXdpIcmpCode] = at[1];
    p->fields |= field_bits(kXdpIcmpType, kXdpIcmpCode);
  }
  if (protocol != IPPROTO_TCP || size < 16 || at + 16 > end) return;
  p->values[kXdpSourcePort] = be16(at);
  p->values[kXdpDestinationPort] = be16(at + 2);
  p->values[kXdpTcpHeaderLength] = (at[12] >> 4) * 4;
  p->values[kXdpTcpFlags] = at[13];
  p->values[kXdpTcpWindow] = be16(at + 14);
  p->sequence = be32(at + 4);
  p->fields |= field_bits(kXdpSourcePort, kXdpTcpWindow) ^ (at[12] >> 4 <= 5) << kXdpTcpFirstOption;
  if (at[12] >> 4 > 5 && size >= 24 && at + 24 <= end)
    p->values[kXdpTcpFirstOption] = be32(at + 20);
}

INLINE int read_ipv4(struct Packet* p, const __u8* at, const __u8* end) {
  if (at + 20 > end) return 0;
  const __u32 header_size = (at[0] & 15) * 4;
  const __u32 length = be16(at + 2);
  const __u32 size = length != 0 ? length : p->frame_size;
  if (at[0] >> 4 != 4 || header_size < 20 || size < header_size) return 0;
  const int is_later = (be16(at + 6) & 0x1fff) != 0;
  p->is_v4 = 1;
  p->source.low = V4_MAPPED | be32(at + 12);
  p->destination.low = V4_MAPPED | be32(at + 16);
  p->values[kXdpProtocol] = at[9];
  p->values[kXdpLaterFragment] = is_later;
  p->values[kXdpLength] = length;
  p->values[kXdpTtl] = at[8];
  p->fields = field_bits(kXdpProtocol, kXdpLaterFragment) | field_bits(kXdpLength, kXdpTtl);
  p->may_be_tunnel = is_tunnel_protocol(at[9]);
  if (!is_later) read_transport(p, at + header_size, end, size - header_size);
  return 1;
}

// Rules cannot see behind extension headers, but a tunnel may be there.
INLINE int hides_tunnel(__u32 next, const __u8* at, const __u8* end) {
#pragma unroll
  for (int count = 0; count < 8; ++count) {
    const int is_fragment = next == IPPROTO_FRAGMENT;
    if (!is_fragment && next != IPPROTO_HOPOPTS && next != IPPROTO_ROUTING &&
        next != IPPROTO_DSTOPTS) {
      break;
    }
    if (at + 8 > end) return 0;
    next = at[0];
    if (is_fragment && be16(at + 2) >> 3 != 0) return is_tunnel_protocol(next);
    at += is_fragment ? 8 : (at[1] + 1) * 8;
  }
  if (next == IPPROTO_UDP) return at + 4 <= end && is_tunnel_port(be16(at + 2));
  return is_tunnel_protocol(next);
}

INLINE int read_ipv6(struct Packet* p, const __u8* at, const __u8* end) {
  if (at + 40 > end || at[0] >> 4 != 6) return 0;
  const __u32 size = be16(at + 4);
  p->source = (struct XdpAddress){be64(at + 8), be64(at + 16)};
  p->destination = (struct XdpAddress){be64(at + 24), be64(at + 32)};
  p->values[kXdpProtocol] = at[6];
  p->values[kXdpLength] = size + 40 > 0xffff ? 0xffff : size + 40;
  p->values[kXdpTtl] = at[7];
  p->fields = 1 << kXdpProtocol | field_bits(kXdpLength, kXdpTtl);
  p->may_be_tunnel = hides_tunnel(at[6], at + 40, end);
  read_transport(p, at + 40, end, size);
  return 1;
}

// Returns 0 for a frame that no rule may take. `p` must be zeroed.
INLINE int read_packet(struct xdp_md* context, struct Packet* p) {
  const __u8* start = (void*)(long)context->data;
  const __u8* end = (void*)(long)context->data_end;
  if (start + ETH_HLEN > end) return 0;
#pragma unroll
  for (int i = 0; i < 3; ++i) p->mac[i] = ((const __u16*)(start + ETH_ALEN))[i];
  p->frame_size = end - start;
  p->tags = 1;
  p->network_offset = ETH_HLEN;
  __u32 type = be16(start + 12);
  const __u8* at = start + ETH_HLEN;
#pragma unroll
  for (int count = 0; count < 3; ++count) {
    if (type != ETH_P_8021Q && type != ETH_P_8021AD && type != ETH_P_QINQ1) break;
    if (at + 4 > end) return 0;
    p->tags = p->tags << 12 | (be16(at) & 0xfff);
    p->network_offset += 4;
    type = be16(at + 2);
    at += 4;
  }
  if (type == ETH_P_IP) return read_ipv4(p, at, end);
  return type == ETH_P_IPV6 && read_ipv6(p, at, end);
}
