#include "agent/troubleshoot/host_watch.h"

#include <bit>

namespace ganglion::agent {

void HostWatch::note_waiting(uint64_t host_hash, uint16_t port, uint16_t client_port, int64_t now) {
  Host* host = hosts_.find(host_hash);
  if (host == nullptr || host->port != port) return;
  if (host->waiting == 0) host->waiting_since = now;
  host->waiting |= uint64_t{1} << (mix64(client_port) % 64);
}

void HostWatch::note_heard(uint64_t host_hash, const Service& service, nic::Address client,
                           int64_t now) {
  // Random loss seldom silences this many connections together for two timeouts.
  constexpr int kConnectionsWaiting = 4;
  constexpr int64_t kShortestOutage = 400 * kMillisecond;
  Host& host = hosts_.claim(host_hash);
  if (host.waiting != 0 && std::popcount(host.waiting) >= kConnectionsWaiting &&
      now - host.waiting_since >= kShortestOutage + 2 * host.best_round_trip &&
      host.best_round_trip > 0) {
    ledger_.count(service, client, SliceTally::kOutages)
        .raise(SliceTally::kOutageTime, (now - host.waiting_since) / kMillisecond);
  }
  host.waiting = 0;
  host.port = service.port;
  host.heard_at = now;
}

void HostWatch::note_round_trip(uint64_t host_hash, bool is_server, const Service& service,
                                nic::Address client, int64_t time, int64_t now) {
  constexpr int64_t kRoutesLast = 600 * nic::kSecond;
  constexpr int64_t kLeastRise = 10 * kMillisecond;
  if (time <= 0) return;
  Host& host = hosts_.claim(host_hash);
  if (host.best_round_trip == 0 || time <= host.best_round_trip ||
      now - host.best_at > kRoutesLast) {
    host.best_round_trip = time;
    host.best_at = now;
  }
  const int64_t rise = time - host.best_round_trip;
  ledger_.count(service, client,
                is_server ? SliceTally::kRoundTrips : SliceTally::kClientRoundTrips);
  if (rise > std::max(kLeastRise, host.best_round_trip / 2)) {
    ledger_
        .count(service, client,
               is_server ? SliceTally::kSlowerRoundTrips : SliceTally::kSlowerClientRoundTrips)
        .raise(SliceTally::kRoundTripRise, rise / kMillisecond);
  }
}

bool HostWatch::was_heard_after(uint64_t host_hash, int64_t time) {
  const Host* host = hosts_.find(host_hash);
  return host != nullptr && host->heard_at > time;
}

}  // namespace ganglion::agent
