#pragma once

#include <memory>
#include <vector>

#include "base/descriptor.h"
#include "base/random.h"
#include "base/status.h"

namespace ganglion::cli {

// A web server on eth0 of this network namespace, cabled to another from which real visitors and
// spoofed floods come. For one thread, inside a sandbox.
class DemoNetwork {
 public:
  static constexpr const char* kServer = "203.0.113.10";

  enum class Flood : uint8_t { kNone, kNtp, kSnmp, kSyn };

  struct Counts {
    uint64_t flood_sent = 0;
    uint64_t flood_arrived = 0;  // At the server's own sockets, past every rule.
    uint64_t visits = 0;         // Those that have ended, one way or the other.
    uint64_t visits_served = 0;
  };

  static Result<std::unique_ptr<DemoNetwork>> create();

  void send(Flood flood, int packets);
  // Opens a connection from an address that has not been seen before.
  Status begin_visit();
  // Moves each connection on, and counts what has arrived. It never waits.
  void tend();
  const Counts& counts() const { return counts_; }

 private:
  struct Visit {
    Descriptor socket;
    int64_t began_ns = 0;
    bool has_asked = false;
  };

  Status build();
  Result<Descriptor> outside_socket(int type, int protocol) const;
  bool is_finished(Visit& visit);

  Descriptor inside_;
  Descriptor outside_;
  Descriptor sender_;
  Descriptor listener_;
  std::vector<Descriptor> sinks_;  // Raw sockets, which see all that reaches TCP and UDP.
  std::vector<Descriptor> accepted_;
  std::vector<Visit> visits_;
  uint32_t visitors_ = 0;
  Random random_{1};
  Counts counts_;
};

}  // namespace ganglion::cli
