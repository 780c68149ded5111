#pragma once

#include <map>
#include <memory>
#include <set>
#include <span>

#include "nic/device/qdisc.h"

namespace ganglion::agent::steer {

// One way out of this machine.
struct Path {
  std::string interface;
  std::optional<nic::Address> gateway;

  bool operator==(const Path&) const = default;
};

// The paths to each prefix, with the one in use first. Only routes to the very same prefix count as
// alternatives: a default route covers the office network, but does not lead there.
class Routes {
 public:
  static constexpr size_t kMaxOthers = 2048;  // Routes that no goal needs.

  // A prefix with no path is this machine's own, or unreachable.
  std::vector<Path>& paths_of(const nic::Prefix& prefix);
  std::span<const Path> to(nic::Address address) const;
  // Adds a last resort for every address in the prefix.
  void add_spare(const nic::Prefix& prefix, const Path& path);
  // Those by which some address of the prefix can be reached.
  std::set<std::string> interfaces_to(const nic::Prefix& prefix) const;

  uint64_t left_out = 0;

 private:
  std::map<nic::Prefix, std::vector<Path>> paths_;
  std::set<int, std::greater<>> lengths_;
};

// A link's narrowest point, as the twin models it.
struct Bottleneck {
  double rate = 0;  // Bits a second; 0 if unknown.
  double burst_seconds = 0;
  double limit_packets = 0;  // One of the two limits is 0.
  double limit_bytes = 0;
  double path_delay = 0;
  bool is_local = true;  // Its queue is on this machine, where it can be read and reordered.
  std::string source;    // How the rate is known, such as "htb".
};

struct LinkReading {
  Bottleneck bottleneck;
  bool has_queue = false;
  nic::QueueReading all;
  nic::QueueReading first;   // The part of `all` that our rules prioritize,
  nic::QueueReading shaped;  // and that which they shape.
};

// What the job reads of the machine.
class Network {
 public:
  virtual ~Network() = default;

  // Routes that overlap `wanted` are kept even in a table that is too large.
  virtual Result<Routes> routes(std::span<const nic::Prefix> wanted) = 0;
  virtual Result<LinkReading> link(const std::string& interface) = 0;
};

// The main routing table and the qdiscs of the calling thread's namespace.
std::unique_ptr<Network> kernel_network();

}  // namespace ganglion::agent::steer
