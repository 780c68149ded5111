// The challenge. A SYN from an unknown source is answered by a SYN-ACK that acknowledges a cookie
// in place of the SYN. A real TCP resets that, quoting the cookie, and sends its SYN again; by then
// its source is known. Nothing is stored for a spoofed SYN, and no connection is altered.
#pragma once

#include "cookie.h"
#include "packet.bpf.h"

struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, 65536);
  __type(key, struct XdpAddress);
  __type(value, __u64);
} proven SEC(".maps");

static __noinline __u32 cookie(const struct XdpTable* table, const struct Packet* p, __u64 epoch) {
  return syn_cookie(table->secret, p->source, p->destination,
                    p->values[kXdpSourcePort] << 16 | p->values[kXdpDestinationPort], epoch);
}

INLINE int is_proven(const struct Packet* p) {
  const __u64* since = bpf_map_lookup_elem(&proven, &p->source);
  return since && (__s64)(p->now - *since) < (__s64)PROOF_LASTS_NS;
}

// Whether this is the reset that a challenge asked for.
INLINE int accept_proof(const struct XdpTable* table, struct Packet* p) {
  p->now = now_ns();
  const __u64 epoch = p->now >> COOKIE_EPOCH_SHIFT;
  if (p->sequence != cookie(table, p, epoch) && p->sequence != cookie(table, p, epoch - 1))
    return 0;
  bpf_map_update_elem(&proven, &p->source, &p->now, BPF_ANY);
  return 1;
}

INLINE __u16 checksum(__u32 sum) {
  sum = (sum & 0xffff) + (sum >> 16);
  return ~(sum + (sum >> 16));
}

// These two have constant bounds, or clang would leave a loop that the verifier cannot follow.
INLINE __u32 sum_of(const void* bytes, int size) {
  __u32 sum = 0;
#pragma unroll
  for (int i = 0; i < 16; ++i) sum += i < size / 2 ? ((const __u16*)bytes)[i] : 0;
  return sum;
}

INLINE void swap_halves(void* bytes, int size) {
  __u16* words = bytes;
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    if (i >= size / 4) continue;
    const __u16 word = words[i];
    words[i] = words[i + size / 4];
    words[i + size / 4] = word;
  }
}

// `address_sum` is the addresses' part of the checksum.
INLINE void write_syn_ack(struct tcphdr* tcp, const struct Packet* p, __u32 value,
                          __u32 address_sum) {
  __builtin_memset(tcp, 0, sizeof *tcp);
  tcp->source = bpf_htons(p->values[kXdpDestinationPort]);
  tcp->dest = bpf_htons(p->values[kXdpSourcePort]);
  tcp->ack_seq = bpf_htonl(value);
  tcp->doff = sizeof *tcp / 4;
  tcp->syn = tcp->ack = 1;
  tcp->check = checksum(address_sum + bpf_htons(IPPROTO_TCP + sizeof *tcp) + sum_of(tcp, 20));
}

// Turns the SYN into its answer, which is never longer.
INLINE int send_challenge(struct xdp_md* context, const struct XdpTable* table,
                          const struct Packet* p) {
  const __u32 value = cookie(table, p, p->now >> COOKIE_EPOCH_SHIFT);
  void* start = (void*)(long)context->data;
  void* end = (void*)(long)context->data_end;
  void* network = start + (p->network_offset & 31);
  barrier_var(network);  // Or clang derives pointers that no bounds check covers.
  struct tcphdr* tcp;
  if (start + ETH_HLEN > end) return XDP_DROP;
  swap_halves(start, 2 * ETH_ALEN);
  if (p->is_v4) {
    struct iphdr* ip = network;
    tcp = (void*)(ip + 1);
    if ((void*)(tcp + 1) > end) return XDP_DROP;
    *ip = (struct iphdr){.version = 4,
                         .ihl = 5,
                         .tot_len = bpf_htons(40),
                         .frag_off = bpf_htons(0x4000),
                         .ttl = 64,
                         .protocol = IPPROTO_TCP,
                         .saddr = ip->daddr,
                         .daddr = ip->saddr};
    ip->check = checksum(sum_of(ip, 20));
    write_syn_ack(tcp, p, value, sum_of(network + 12, 8));
  } else {
    struct ipv6hdr* ip = network;
    tcp = (void*)(ip + 1);
    if ((void*)(tcp + 1) > end) return XDP_DROP;
    ip->payload_len = bpf_htons(sizeof *tcp);
    ip->hop_limit = 64;
    swap_halves(network + 8, 32);
    write_syn_ack(tcp, p, value, sum_of(network + 8, 32));
  }
  const int size = (p->network_offset & 31) + (p->is_v4 ? 40 : 60);
  return bpf_xdp_adjust_tail(context, size - (int)p->frame_size) == 0 ? XDP_TX : XDP_DROP;
}
