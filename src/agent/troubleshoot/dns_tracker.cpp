#include "agent/troubleshoot/dns_tracker.h"

namespace ganglion::agent {

void DnsTracker::see(const nic::Packet& packet, nic::Bytes payload, int64_t now) {
  // A cold lookup may take this long, but a sound resolver has most answers in its cache.
  constexpr int64_t kSlowAnswer = 250 * kMillisecond;
  constexpr uint8_t kServerFailure = 2;
  constexpr uint8_t kRefused = 5;
  if (payload.size() < 6 || (payload[2] & 0x78) != 0) return;  // Not a standard query.
  const bool is_answer = (payload[2] & 0x80) != 0;
  if ((is_answer ? packet.source_port : packet.destination_port) != kPort) return;
  const nic::Address client = is_answer ? packet.destination : packet.source;
  const nic::Address server = is_answer ? packet.source : packet.destination;
  const uint64_t port = is_answer ? packet.destination_port : packet.source_port;
  const uint64_t hash =
      hash_of(server, hash_of(client, context_.salt + (port << 16 | nic::load_be16(&payload[0])))) |
      uint64_t{1} << 63;
  uint16_t& place = index_[hash % index_.size()];
  Query& query = ring_[place];

  if (is_answer) {
    if (query.hash != hash) return;
    query.hash = 0;
    const Service service{server, kPort};
    context_.acquaintance.note_working(service);
    note_reached(client);
    context_.ledger.count(service, client, SliceTally::kDnsAnswers);
    const uint8_t code = payload[3] & 15;
    if (code == kServerFailure || code == kRefused) {
      context_.ledger.count(service, client, SliceTally::kDnsErrors);
    } else if (now - query.time >= kSlowAnswer && !query.was_repeated) {
      context_.ledger.count(service, client, SliceTally::kDnsSlowAnswers)
          .raise(SliceTally::kDnsTime, (now - query.time) / kMillisecond);
    }
    return;
  }
  if (query.hash == hash) {
    query.was_repeated |= now - query.time >= kSlowAnswer;
    return;
  }
  if (nic::load_be16(&payload[4]) != 1 || server.is_multicast_or_broadcast() ||
      !context_.covers(client, server)) {
    return;
  }
  ++context_.conversations;
  const bool is_taken = query.hash != 0 && &index_[query.hash % index_.size()] == &place;
  if (is_taken || newest_ - oldest_ == kMaxOpen) {
    ++context_.untracked;
    return;
  }
  place = newest_++ % kMaxOpen;
  ring_[place] = {hash, now, client, server, expired_.find(hash) != nullptr};
}

void DnsTracker::see_unreachable(const nic::Packet& quoted) {
  if (quoted.destination_port == kPort) note_reached(quoted.source);
}

void DnsTracker::end_slice(int64_t now) {
  for (; oldest_ != newest_; ++oldest_) {
    Query& query = ring_[oldest_ % kMaxOpen];
    if (query.hash == 0) continue;
    if (now - query.time < kPatience) break;
    expired_.claim(std::exchange(query.hash, 0));
    const Service service{query.server, kPort};
    if (!context_.minds_failure(service, query.client, now)) continue;
    // In a one-way capture every query looks unanswered. It is then only a reason to probe.
    const bool is_sure = query.was_repeated || reached_.find(hash_of(query.client, 0)) != nullptr;
    context_.ledger.count(service, query.client,
                          is_sure ? SliceTally::kDnsSilences : SliceTally::kDnsUnseen);
  }
}

}  // namespace ganglion::agent
