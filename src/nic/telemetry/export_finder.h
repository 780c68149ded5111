#pragma once

#include <map>
#include <optional>

#include "nic/telemetry/record.h"

namespace ganglion::nic {

// Picks the export datagrams out of a capture: whole messages on any UDP port, and damaged ones
// from a sender of whole ones or to a port that collectors commonly use.
class ExportFinder {
 public:
  static constexpr size_t kMaxSenders = 4096;

  struct Found {
    ExportDatagram datagram;
    bool is_whole = false;
    bool is_repeat = false;  // The same bytes as its sender's previous one.
  };

  std::optional<Found> find(const Packet& packet, Bytes payload, int64_t time_ns);
  // Whether a whole message went between these addresses, to this port.
  bool carries_exports(const Packet& packet) const;
  // Whole messages whose senders were too many to remember.
  uint64_t unremembered() const { return unremembered_; }

 private:
  struct Path {
    Address source;
    Address destination;
    uint16_t port;

    auto operator<=>(const Path&) const = default;
  };

  std::map<Path, size_t> last_hash_;
  uint64_t unremembered_ = 0;
};

}  // namespace ganglion::nic
