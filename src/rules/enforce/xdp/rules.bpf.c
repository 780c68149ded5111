// Finds the first rule that takes a packet, and acts on it. The table's index narrows a thousand
// rules to a few candidates, and each of those is then checked in full.

#include "challenge.bpf.h"
#include "packet.bpf.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

struct TableMap {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, 1);
  __uint(key_size, sizeof(__u32));
  __uint(value_size, sizeof(struct XdpTable));
};

// The loader swaps a whole table in, so no packet meets half of a change.
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
  __uint(max_entries, 1);
  __type(key, __u32);
  __array(values, struct TableMap);
} current SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, kXdpRules);
  __type(key, __u32);
  __type(value, struct XdpCounters);
} counters SEC(".maps");

struct Meter {
  __u64 paid_until_ns;
  struct bpf_spin_lock lock;
};

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, kXdpRules);
  __type(key, __u32);
  __type(value, struct Meter);
} meters SEC(".maps");

// With room for the old list and the new at once.
struct {
  __uint(type, BPF_MAP_TYPE_LPM_TRIE);
  __uint(max_entries, 2 * kXdpAllowed);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __type(key, struct XdpAllowKey);
  __type(value, __u8);
} allowed SEC(".maps");

// The verifier checks a global function once, however deep in loops it is called. But a return is
// slow where the kernel guards against speculation, so the common path makes no such call.

// The place of the packet's source among the rule's addresses from `first` on, or kXdpSources.
__noinline int place_of_source(const struct XdpRule* rule, const struct Packet* p, __u32 first) {
  if (!rule || !p) return kXdpSources;
  for (__u32 i = 0; i < kXdpSources && i < rule->source_count + rule->spared_count; ++i) {
    if (rule->sources[i].low == p->source.low && rule->sources[i].high == p->source.high &&
        i >= first) {
      return i;
    }
  }
  return kXdpSources;
}

INLINE int takes(const struct XdpRule* rule, const struct Packet* p) {
  if ((p->destination.low & rule->mask.low) != rule->first.low ||
      (p->destination.high & rule->mask.high) != rule->first.high || p->is_v4 != rule->is_v4 ||
      p->tags != rule->tags || p->now >= rule->expires_ns || (rule->fields & ~p->fields) != 0) {
    return 0;
  }
  if (p->may_be_tunnel > rule->is_outer) return 0;
  if (rule->has_source_net &&
      ((p->source.low & rule->source_mask.low) != rule->source_first.low ||
       (p->source.high & rule->source_mask.high) != rule->source_first.high)) {
    return 0;
  }
  const __u16* mac = (const __u16*)rule->mac;
  if (rule->has_mac && (mac[0] != p->mac[0] || mac[1] != p->mac[1] || mac[2] != p->mac[2]))
    return 0;
  if (rule->action == kXdpChallenge &&
      (p->values[kXdpTcpFlags] & (kFin | kSyn | kRst | kAck)) != kSyn) {
    return 0;
  }
  __u64 met = 0;
  for (__u32 i = 0; i < kXdpRanges && i < rule->range_count; ++i) {
    const struct XdpRange* range = &rule->ranges[i];
    const __u32 field = range->field & 15;
    const __u64 value = p->values[field];
    const __u64 is_outside = ((value - range->low) | (range->high - value)) >> 63;
    met |= (is_outside ^ 1) << field;
  }
  if (met != rule->fields) return 0;
  if (rule->source_count == 1 && rule->spared_count == 0) {
    return rule->sources[0].low == p->source.low && rule->sources[0].high == p->source.high;
  }
  if (rule->source_count > 0 && place_of_source(rule, p, 0) >= rule->source_count) return 0;
  return rule->spared_count == 0 || place_of_source(rule, p, rule->source_count) == kXdpSources;
}

INLINE __u64 lowest_bit(__u64 x) {
  x = ~x & (x - 1);
  x -= x >> 1 & 0x5555555555555555;
  x = (x & 0x3333333333333333) + (x >> 2 & 0x3333333333333333);
  return ((x + (x >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56;
}

INLINE __u64 first_number(__u64 word, __u64 candidates) {
  __u64 number = word * 64 + lowest_bit(candidates);
  barrier_var(number);
  return number & (kXdpRules - 1);
}

// Fills in the packet's bucket in each row, and returns a bit for each word that may hold its rule.
INLINE __u64 words_to_search(const struct XdpTable* table, const struct Packet* p, __u64* buckets) {
#pragma unroll
  for (int row = kXdpBySite; row <= kXdpByHost; ++row) {
    buckets[row] = xdp_bucket(xdp_part(p->destination, p->is_v4, row));
  }
  buckets[kXdpBySource] = xdp_bucket(p->source.high ^ p->source.low);
  buckets[kXdpBySourcePort] = xdp_bucket(p->values[kXdpSourcePort]);
  buckets[kXdpByDestinationPort] = xdp_bucket(p->values[kXdpDestinationPort]);
  __u64 words = ~0ULL;
#pragma unroll
  for (int row = 0; row < kXdpRows; ++row) {
    words &= table->index[row].summaries[buckets[row]] | table->index[row].summary_of_any;
  }
  return words;
}

INLINE __u64 candidates_in(const struct XdpTable* table, const __u64* buckets, __u64 word) {
  barrier_var(word);
  word &= kXdpWords - 1;
  __u64 candidates = ~0ULL;
#pragma unroll
  for (int row = 0; row < kXdpRows; ++row) {
    candidates &= table->index[row].buckets[buckets[row]][word] | table->index[row].any[word];
  }
  return candidates;
}

__noinline int call_takes(const struct XdpRule* rule, const struct Packet* p) {
  return rule && p && takes(rule, p);
}

// The number of the first of one word's candidates that takes the packet, or -1.
__noinline int first_taker(const struct XdpTable* table, const struct Packet* p, __u32 word,
                           __u64 candidates) {
  if (!table) return -1;
  for (int tries = 0; tries < 64 && candidates != 0; ++tries, candidates &= candidates - 1) {
    const __u64 number = first_number(word, candidates);
    if (call_takes(&table->rules[number], p)) return number;
  }
  return -1;
}

INLINE int find_rule(const struct XdpTable* table, struct Packet* p) {
  __u64 buckets[kXdpRows];
  __u64 words = words_to_search(table, p, buckets);
  if (words == 0) return -1;
  p->now = now_ns();
#pragma nounroll
  for (int tries = 0; tries < kXdpWords && words != 0; ++tries, words &= words - 1) {
    const __u64 word = lowest_bit(words);
    const __u64 candidates = candidates_in(table, buckets, word);
    if (candidates == 0) continue;
    const __u64 first = first_number(word, candidates);
    if (takes(&table->rules[first], p)) return first;
    const __u64 others = candidates & (candidates - 1);
    const int number = others != 0 ? first_taker(table, p, word, others) : -1;
    if (number >= 0) return number;
  }
  return -1;
}

INLINE __u64 allow_bit(const struct XdpAllowFilter* filter, struct XdpAddress address,
                       struct XdpAddress mask) {
  const __u32 bit = xdp_allow_bit(address, mask);
  return filter->bits[bit / 64] >> bit % 64 & 1;
}

INLINE int is_allowed(const struct XdpTable* table, struct XdpAddress address, int is_v4,
                      int is_destination) {
  const struct XdpAllowFilter* filter = &table->allow_filters[is_destination];
  const struct XdpAddress* masks = filter->masks[is_v4 & 1];
  if (!(allow_bit(filter, address, masks[0]) | allow_bit(filter, address, masks[1]))) return 0;
  const struct XdpAllowKey key = {32 + 128,
                                  is_destination,
                                  is_v4,
                                  {bpf_htonl(address.high >> 32), bpf_htonl(address.high),
                                   bpf_htonl(address.low >> 32), bpf_htonl(address.low)}};
  return bpf_map_lookup_elem(&allowed, &key) != 0;
}

// All cores share a meter, but the packets of a flood only read it.
INLINE int is_within_rate(const struct XdpRule* rule, __u32 slot, __u64 now) {
  struct Meter* meter = bpf_map_lookup_elem(&meters, &slot);
  if (!meter) return 1;
  const __u64 gap = rule->gap_ns;
  const __u64 limit = now + rule->burst_ns;
  if (meter->paid_until_ns >= limit) return 0;
  bpf_spin_lock(&meter->lock);
  const __u64 from = meter->paid_until_ns > now ? meter->paid_until_ns : now;
  if (from < limit) meter->paid_until_ns = from + gap;
  bpf_spin_unlock(&meter->lock);
  return from < limit;
}

SEC("xdp")
int XDP_PROGRAM_NAME(struct xdp_md* context) {
  const __u32 zero = 0;
  void* table_map = bpf_map_lookup_elem(&current, &zero);
  const struct XdpTable* table = table_map ? bpf_map_lookup_elem(table_map, &zero) : 0;
  struct Packet p = {};
  if (!table || !read_packet(context, &p)) return XDP_PASS;
  if (table->has_challenge && (p.values[kXdpTcpFlags] & kRst) && accept_proof(table, &p)) {
    return XDP_DROP;
  }

  __u64 number = find_rule(table, &p);
  barrier_var(number);
  if (number >= kXdpRules) return XDP_PASS;
  const struct XdpRule* rule = &table->rules[number];
  if (table->allows_sources && is_allowed(table, p.source, p.is_v4, 0)) return XDP_PASS;
  if (table->allows_destinations && is_allowed(table, p.destination, p.is_v4, 1)) return XDP_PASS;

  const __u32 slot = rule->slot;
  struct XdpCounters* count = bpf_map_lookup_elem(&counters, &slot);
  if (!count) return XDP_PASS;
  ++count->packets;
  if (rule->action == kXdpRateLimit && is_within_rate(rule, slot, p.now)) return XDP_PASS;
  if (rule->action == kXdpChallenge && is_proven(&p)) return XDP_PASS;
  ++count->dropped;
  return rule->action == kXdpChallenge ? send_challenge(context, table, &p) : XDP_DROP;
}
