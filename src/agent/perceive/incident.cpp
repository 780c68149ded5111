#include "agent/perceive/incident.h"

#include <set>

namespace ganglion::agent {
namespace {

constexpr size_t kTopSources = 8;
constexpr double kShortestSeconds = 1e-3;

// The longest prefix that holds nearly all of the packets, so that a stray does not widen it.
nic::Prefix covering_prefix(const Histogram<nic::Address>& hosts) {
  const nic::Address centre = hosts.heaviest().key;
  Histogram<int> widths;
  for (const auto& [host, weight] : hosts.weights()) {
    if (host.is_v4() != centre.is_v4()) continue;
    widths.add(128 - nic::Prefix(centre).widened_to(host).bits(), weight);
  }
  double covered = 0;
  for (const auto& [width, weight] : widths.weights()) {
    covered += weight;
    if (covered >= 0.98 * widths.total()) return nic::Prefix(centre, 128 - width);
  }
  return nic::Prefix(centre);
}

PortUse port_use(const Histogram<uint16_t>& ports) {
  const auto top = ports.heaviest();
  return {top.key, top.share, ports.distinct()};
}

std::vector<Part> parts_of(const Sample& attack) {
  Histogram<uint16_t> reflectors;
  for (const Observation& o : attack) {
    if (o.vector == Vector::kReflected && o.packet.has_transport) {
      reflectors.add(o.packet.source_port, o.weight);
    }
  }
  const uint16_t main_reflector = reflectors.heaviest().key;
  Histogram<std::pair<Vector, uint16_t>> histogram;
  for (const Observation& o : attack) {
    const uint16_t port = o.packet.has_transport ? o.packet.source_port : main_reflector;
    histogram.add({o.vector, o.vector == Vector::kReflected ? port : 0}, o.weight);
  }
  std::vector<Part> parts;
  for (const auto& [key, share] : histogram.top(8)) parts.push_back({key.first, key.second, share});
  return parts;
}

void measure_lead(const Sample& attack, Evidence& evidence) {
  Histogram<uint16_t> source_ports;
  Histogram<uint16_t> destination_ports;
  Histogram<uint8_t> protocols;
  Histogram<uint32_t> contents;
  Histogram<nic::Mac> macs;
  std::set<nic::Address> hosts;
  std::set<std::pair<nic::Address, uint16_t>> pairs;
  size_t sampled = 0;
  for (const Observation& o : attack) {
    if (o.vector != evidence.lead()) continue;
    const nic::Packet& p = o.packet;
    if (p.has_transport && !p.is_icmp()) {
      source_ports.add(p.source_port, o.weight);
      destination_ports.add(p.destination_port, o.weight);
    }
    protocols.add(p.protocol, o.weight);
    contents.add(o.content, o.weight);
    macs.add(p.source_mac, o.weight);
    hosts.insert(p.destination);
    pairs.emplace(p.destination, p.destination_port);
    ++sampled;
    evidence.mean_payload_bytes += double{o.weight} * p.payload_length;
    evidence.fragment_share += p.fragment != nic::Fragment::kWhole ? o.weight : 0;
    evidence.tcp_option_share += p.tcp_header_length > 20 ? o.weight : 0;
  }
  evidence.mean_payload_bytes /= protocols.total();
  evidence.fragment_share /= protocols.total();
  evidence.tcp_option_share /= protocols.total();
  evidence.hosts = hosts.size();
  evidence.host_port_pairs = pairs.size();
  evidence.packets_per_pair = static_cast<double>(sampled) / static_cast<double>(pairs.size());
  evidence.source_port = port_use(source_ports);
  evidence.destination_port = port_use(destination_ports);
  evidence.protocol = protocols.heaviest().key;
  evidence.top_content_share = contents.heaviest().share;
  evidence.top_mac = macs.heaviest().key;
}

}  // namespace

std::string_view name(Basis basis) {
  constexpr std::array<std::string_view, 4> kNames{"packets", "samples", "flow_records",
                                                   "sampled_flow_records"};
  return kNames[static_cast<size_t>(basis)];
}

double total_weight(const Sample& sample) {
  double total = 0;
  for (const Observation& o : sample) total += o.weight;
  return total;
}

Evidence measure(const Sample& attack) {
  Evidence evidence;
  Histogram<nic::Address> sources;
  Histogram<nic::Address> hosts;
  int64_t first = INT64_MAX;
  int64_t last = 0;
  for (const Observation& o : attack) {
    sources.add(o.packet.source, o.weight);
    hosts.add(o.packet.destination, o.weight);
    evidence.mean_wire_bytes += double{o.weight} * o.packet.wire_length;
    first = std::min(first, o.time);
    last = std::max(last, o.time);
    evidence.basis = std::max(evidence.basis, o.basis);
    evidence.sampling_rate = std::max(evidence.sampling_rate, o.sampling_rate);
  }
  evidence.packets = sources.total();
  evidence.mean_wire_bytes /= evidence.packets;
  evidence.seconds = seconds_between(first, last);
  // A few packets at one instant have no meaningful rate, nor have samples that came together.
  const bool is_instant = evidence.packets < 100 || (evidence.basis != Basis::kPackets &&
                                                     evidence.seconds < kShortestSeconds);
  evidence.peak_packets_per_second =
      evidence.packets / std::max(evidence.seconds, is_instant ? 1 : kShortestSeconds);
  evidence.sources = static_cast<double>(sources.distinct());
  evidence.top_sources = sources.top(kTopSources);
  evidence.parts = parts_of(attack);
  // A poisoner lies to a host and its gateway, and the prefix that covers both says nothing.
  evidence.target = evidence.lead() == Vector::kForgedArp ? nic::Prefix(hosts.heaviest().key)
                                                          : covering_prefix(hosts);
  measure_lead(attack, evidence);
  return evidence;
}

}  // namespace ganglion::agent
