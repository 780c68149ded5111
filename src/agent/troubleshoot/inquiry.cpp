#include "agent/troubleshoot/inquiry.h"

#include <random>

#include "nic/device/qdisc.h"
#include "rules/enforce/back_end.h"

namespace ganglion::agent {

Inquiry::Inquiry(InquirySetup setup)
    : setup_(std::move(setup)), prober_(setup_.may_probe, probe_ports_) {
  std::random_device entropy;  // So that nobody can aim packets at one slot of a table.
  // Each side of a wire sees one direction of the same traffic.
  for (size_t port = setup_.is_wire ? 1 : 0; port < setup_.ports.size(); ++port) {
    taps_.push_back(std::make_unique<Tap>(setup_, uint64_t{entropy()} << 24, probe_ports_));
  }
  for (const nic::Port* port : setup_.ports) {
    if (port->interface()) setup_.interfaces.push_back(port->interface()->name);
  }
}

void Inquiry::see(size_t port, std::span<const nic::Frame> frames) {
  if (frames.empty() || port >= setup_.ports.size()) return;
  Tap& tap = *taps_[setup_.is_wire && port > 0 ? port - 1 : port];
  const std::scoped_lock lock(tap.mutex);
  for (const nic::Frame& frame : frames) tap.tracker.see(frame);
  if (!setup_.ports[port]->is_live()) tap.replay_time = frames.back().time_ns;
}

std::vector<SliceTally> Inquiry::end_slice(int64_t now) {
  std::map<Service, SliceTally> merged;
  for (const SliceTally& tally : neighbours_.changes(setup_.protect, now)) {
    merged.emplace(tally.service, tally);
  }
  left_out_ = 0;
  for (const auto& tap : taps_) {
    std::unique_lock lock(tap->mutex);
    // The latest packets may still be in the port's ring.
    const std::vector<SliceTally> tallies =
        tap->tracker.end_slice(tap->replay_time.value_or(now - kFaultSlice));
    left_out_ += tap->tracker.left_out();
    lock.unlock();
    for (const SliceTally& tally : tallies) {
      if (const auto [entry, is_new] = merged.try_emplace(tally.service, tally); !is_new) {
        entry->second.overlay(tally);
      }
    }
  }
  std::vector<SliceTally> tallies;
  tallies.reserve(merged.size());
  for (const auto& [service, tally] : merged) tallies.push_back(tally);
  return tallies;
}

std::set<std::string> Inquiry::interfaces_that_matter(std::span<const Suspect> followed) const {
  constexpr size_t kMostInterfaces = 32;
  std::set<std::string> names(setup_.interfaces.begin(), setup_.interfaces.end());
  const auto add = [&](const std::string& name) {
    if (!name.empty() && names.size() < kMostInterfaces) names.insert(name);
  };
  const auto add_route_to = [&](nic::Address address) {
    const auto route = routes_.to(address).current;
    if (route && !route->is_local) add(route->interface);
  };
  for (const Suspect& suspect : followed) add(suspect.interface);
  for (const std::string& name : links_.flapping()) add(name);
  for (const nic::Prefix& prefix : setup_.protect) add_route_to(prefix.first());
  for (const Suspect& suspect : suspects_) {
    add_route_to(suspect.service.host);
    add_route_to(suspect.client);
  }
  return names;
}

void Inquiry::read_links(const std::set<std::string>& interfaces, int64_t now) {
  const auto carriers = read_carriers();
  if (!carriers.ok()) return;  // A dump fails when a link comes or goes. The next will do.
  const std::string ours = fmt::format(" {:x}:", rules::kOurQdiscNumber);
  std::vector<nic::QueueReading> queues;
  for (const CarrierReading& link : *carriers) {
    if (!interfaces.contains(link.name)) continue;
    const auto readings = nic::read_qdiscs({link.name, link.index});
    if (!readings.ok()) continue;
    std::copy_if(readings->begin(), readings->end(), std::back_inserter(queues),
                 [&](const nic::QueueReading& queue) { return !queue.name.ends_with(ours); });
  }
  links_.observe(*carriers, queues, now);
}

std::vector<SliceTally> Inquiry::take_stock(std::span<const Suspect> followed, int64_t now) {
  std::vector<SliceTally> tallies = end_slice(now);
  book_.add(tallies, now);
  suspects_ = book_.suspects(Proof::kRepeated, now);
  prober_.collect(now);

  std::vector<nic::Address> addresses;
  addresses.reserve(setup_.protect.size());
  for (const nic::Prefix& prefix : setup_.protect) addresses.push_back(prefix.first());
  for (const std::span<const Suspect> some : {followed, std::span<const Suspect>(suspects_)}) {
    for (const Suspect& suspect : some) {
      addresses.insert(addresses.end(), {suspect.service.host, suspect.client});
    }
  }
  routes_.refresh(std::move(addresses), now);
  const std::set<std::string> interfaces = interfaces_that_matter(followed);
  read_links(interfaces, now);

  for (Suspect& suspect : suspects_) {
    for (const nic::Address end : {suspect.service.host, suspect.client}) {
      const auto route = routes_.to(end).current;
      if (!route || route->is_local) continue;
      if (suspect.route.empty()) suspect.route = route->interface;
      links_.add_signs(route->interface, suspect, now);
    }
    // A bridge or a wire has no routes, but its traffic crosses the watched interfaces.
    if (suspect.route.empty()) {
      for (const std::string& name : setup_.interfaces) links_.add_signs(name, suspect, now);
    }
    if (const ProbeReport* report = probes_of(suspect)) report->add_signs_to(suspect);
    suspect.weigh_takeover();
  }
  std::vector<Suspect> all = suspects_;
  for (const std::string& name : interfaces) links_.add_signs(name, all.emplace_back(), now);
  findings_ = find_faults(all);
  return tallies;
}

ProbeOrder Inquiry::order_for(const Suspect& suspect) const {
  ProbeOrder order{.large_bytes = suspect.lost_bytes > 0 ? suspect.lost_bytes : 1500};
  if (suspect.is_link()) return order;
  for (const nic::Address end : {suspect.service.host, suspect.client}) {
    const Ways ways = routes_.to(end);
    if (order.host || !prober_.allows(end) || !ways.current || ways.current->is_local) continue;
    order.host = end;
    order.interface = ways.current->interface;
    order.asks_owners = !ways.current->gateway;
    if (!ways.detours.empty() && ways.detours.front().interface != order.interface) {
      order.detour = ways.detours.front().interface;
    }
  }
  // Of the host's services, only one that clients fail to reach is called.
  for (const Suspect& other : suspects_) {
    const bool fails = other.goes_unanswered ||
                       other.signs.symptoms.has_any(
                           {Symptom::kSynUnanswered, Symptom::kRefused, Symptom::kDnsUnanswered});
    if (other.service.host == suspect.service.host && fails && prober_.allows(other.service.host) &&
        routes_.to(other.service.host).current &&
        (!order.service || other.service == suspect.service)) {
      order.service = other.service;
      order.is_dns = other.is_dns;
    }
  }
  return order;
}

bool Inquiry::has_probed(const Suspect& suspect, int64_t fresh_since, int64_t now) {
  const ProbeOrder order = order_for(suspect);
  if (!order.host && !order.service) return true;
  prober_.request(suspect.service.host, order, fresh_since, now);
  return prober_.latest(suspect.service.host, fresh_since) != nullptr;
}

void Inquiry::probe_the_rest(int64_t now) {
  constexpr int64_t kIdleProbeEvery = 30 * nic::kSecond;
  constexpr int64_t kServiceProbeEvery = 3 * nic::kSecond;
  for (const Suspect& suspect : suspects_) {
    const ProbeReport* last = probes_of(suspect);
    const bool is_news = suspect.goes_unanswered && last != nullptr && !last->order.service;
    has_probed(suspect, now - (is_news ? kServiceProbeEvery : kIdleProbeEvery), now);
  }
}

}  // namespace ganglion::agent
