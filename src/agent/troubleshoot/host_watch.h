#pragma once

#include "agent/troubleshoot/ledger.h"

namespace ganglion::agent {

// What only all the connections of a host show together: outages, and a rise in delay.
class HostWatch {
 public:
  explicit HostWatch(Ledger& ledger) : ledger_(ledger) {}

  // Something was sent to the host that it should answer at once.
  void note_waiting(uint64_t host_hash, uint16_t port, uint16_t client_port, int64_t now);
  void note_heard(uint64_t host_hash, const Service& service, nic::Address client, int64_t now);
  // `time` runs from the capture to the host and back.
  void note_round_trip(uint64_t host_hash, bool is_server, const Service& service,
                       nic::Address client, int64_t time, int64_t now);
  bool was_heard_after(uint64_t host_hash, int64_t time);

 private:
  struct Host {
    uint32_t tag = 0;
    uint16_t port = 0;     // Of the service in which it was last heard.
    uint64_t waiting = 0;  // One bit for each connection.
    int64_t waiting_since = 0;
    int64_t heard_at = 0;
    int64_t best_round_trip = 0;
    int64_t best_at = 0;
  };

  Ledger& ledger_;
  SlotTable<Host, 1 << 13> hosts_;
};

}  // namespace ganglion::agent
