#include "agent/steer/network.h"

#include <linux/pkt_sched.h>

#include <algorithm>

#include "nic/device/link_speed.h"
#include "nic/device/route.h"
#include "rules/enforce/back_end.h"

namespace ganglion::agent::steer {
namespace {

using nic::TrafficControl;
using Tree = std::span<const TrafficControl>;

constexpr double kUsualQueuePackets = 1000;

// The most that an htb class can send while the others are idle.
double available_to(const TrafficControl& node, Tree tree) {
  for (const TrafficControl& parent : tree) {
    if (parent.is_class && parent.handle == node.parent)
      return std::min(node.ceiling, std::max(node.rate, available_to(parent, tree)));
  }
  return std::min(node.rate, node.ceiling);
}

bool is_leaf(const TrafficControl& node, Tree tree) {
  return node.is_class && std::none_of(tree.begin(), tree.end(), [&](const TrafficControl& other) {
           return other.is_class && other.parent == node.handle;
         });
}

// A site's tree of several classes is taken as one queue, with the limit of its busiest.
Bottleneck htb_bottleneck(Tree tree) {
  double of_leaves = 0;
  double of_tops = 0;
  const TrafficControl* busiest = nullptr;
  for (const TrafficControl& node : tree) {
    if (!node.is_class || TC_H_MAJ(node.handle) != tree[0].handle ||
        rules::is_our_class(node.handle)) {
      continue;
    }
    if (node.parent == TC_H_ROOT) of_tops += available_to(node, tree);
    if (!is_leaf(node, tree)) continue;
    of_leaves += available_to(node, tree);
    if (busiest == nullptr || node.counts.bytes > busiest->counts.bytes) busiest = &node;
  }
  if (busiest == nullptr) return {};
  Bottleneck found{std::min(of_leaves, of_tops), busiest->burst_seconds};
  found.source = "htb";
  for (const TrafficControl& node : tree) {
    if (node.is_class || node.parent != busiest->handle) continue;
    found.limit_packets = node.limit_packets;
    found.limit_bytes = node.limit_bytes;
  }
  return found;
}

void add_counts(nic::QueueReading& sum, const nic::QueueReading& part) {
  sum.packets += part.packets;
  sum.bytes += part.bytes;
  sum.drops += part.drops;
  sum.backlog_packets += part.backlog_packets;
  sum.backlog_bytes += part.backlog_bytes;
}

void count_our_lanes(Tree tree, LinkReading& reading) {
  double widest = 0;
  for (const TrafficControl& node : tree) {
    if (node.is_class && node.handle >> 16 == rules::kOurQdiscNumber)
      widest = std::max(widest, node.ceiling);
  }
  for (const TrafficControl& node : tree) {
    if (node.handle >> 16 != rules::kOurQdiscNumber || !is_leaf(node, tree)) continue;
    if (node.priority == 0) {
      add_counts(reading.first, node.counts);
    } else if (node.ceiling < widest) {
      add_counts(reading.shaped, node.counts);
    }
  }
}

class KernelNetwork final : public Network {
 public:
  Result<Routes> routes(std::span<const nic::Prefix> wanted) override {
    devices_.clear();
    Routes routes;
    size_t others = 0;
    const auto wants = [&](const nic::Prefix& prefix) {
      const auto overlaps = [&](const nic::Prefix& other) { return other.overlaps(prefix); };
      if (std::any_of(wanted.begin(), wanted.end(), overlaps)) return true;
      const bool has_room = others++ < Routes::kMaxOthers;
      routes.left_out += has_room ? 0 : 1;
      return has_room;
    };
    GANGLION_ASSIGN(const std::vector<nic::Route> table, nic::read_routes(wants));
    for (const nic::Route& route : table) {
      std::vector<Path>& paths = routes.paths_of(route.destination);
      if (!route.is_local && route.has_carrier) paths.push_back({route.interface, route.gateway});
    }
    return routes;
  }

  Result<LinkReading> link(const std::string& interface) override {
    if (!devices_.contains(interface)) {
      GANGLION_ASSIGN(nic::Interface found, nic::find_interface(interface));
      devices_[interface] = {std::move(found), nic::link_speed(interface)};
    }
    const auto& [device, speed] = devices_[interface];
    GANGLION_ASSIGN(const std::vector<TrafficControl> tree, nic::read_traffic_control(device));
    LinkReading reading;
    Bottleneck& found = reading.bottleneck;
    reading.has_queue = !tree.empty() && tree[0].kind != "noqueue";
    if (reading.has_queue) {
      const TrafficControl& root = tree[0];
      reading.all = root.counts;
      count_our_lanes(tree, reading);
      found = root.kind == "htb" ? htb_bottleneck(tree) : Bottleneck{root.rate,
                                                                     root.burst_seconds,
                                                                     1.0 * root.limit_packets,
                                                                     1.0 * root.limit_bytes,
                                                                     0,
                                                                     true,
                                                                     root.kind};
    }
    if (speed > 0 && (found.rate == 0 || speed < found.rate)) {
      found.rate = speed;
      found.source = "link speed";
    }
    if (found.limit_packets == 0 && found.limit_bytes == 0)
      found.limit_packets = kUsualQueuePackets;
    return reading;
  }

 private:
  // As old as the routes, because asking a driver for its speed can be slow.
  std::map<std::string, std::pair<nic::Interface, double>> devices_;
};

}  // namespace

std::vector<Path>& Routes::paths_of(const nic::Prefix& prefix) {
  lengths_.insert(prefix.bits());
  return paths_[prefix];
}

std::span<const Path> Routes::to(nic::Address address) const {
  for (const int bits : lengths_) {
    if (address.is_v4() && bits < nic::Prefix::kV4Offset) break;
    const auto found = paths_.find(nic::Prefix(address, bits));
    if (found != paths_.end()) return found->second;
  }
  return {};
}

void Routes::add_spare(const nic::Prefix& prefix, const Path& path) {
  if (!paths_.contains(prefix)) {
    std::vector<Path> inherited;
    for (const auto& [wider, paths] : paths_) {
      if (wider.contains(prefix)) inherited = paths;  // The narrowest comes last.
    }
    paths_of(prefix) = std::move(inherited);
  }
  for (auto& [inner, paths] : paths_) {
    const bool is_own_address = paths.empty() && inner != prefix;
    if (prefix.contains(inner) && !is_own_address &&
        std::find(paths.begin(), paths.end(), path) == paths.end()) {
      paths.push_back(path);
    }
  }
}

std::set<std::string> Routes::interfaces_to(const nic::Prefix& prefix) const {
  std::set<std::string> interfaces;
  for (const Path& path : to(prefix.first())) interfaces.insert(path.interface);
  for (auto at = paths_.lower_bound(prefix); at != paths_.end() && prefix.contains(at->first);
       ++at) {
    for (const Path& path : at->second) interfaces.insert(path.interface);
  }
  return interfaces;
}

std::unique_ptr<Network> kernel_network() { return std::make_unique<KernelNetwork>(); }

}  // namespace ganglion::agent::steer
