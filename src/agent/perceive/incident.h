#pragma once

#include <optional>
#include <vector>

#include "agent/perceive/congestion.h"
#include "agent/perceive/histogram.h"
#include "agent/perceive/observation.h"

namespace ganglion::agent {

struct PortUse {
  uint16_t top = 0;
  double top_share = 0;
  size_t distinct = 0;  // In the sample.
};

// One vector of an incident, with its reflected service where it has one.
struct Part {
  Vector vector = Vector::kTrusted;
  uint16_t reflector_port = 0;
  double share = 0;
};

// Measurements only: naming the attack is the reasoner's job.
struct Evidence {
  nic::Prefix target;
  int64_t start_unix_ns = 0;
  double seconds = 0;
  double packets = 0;
  double peak_packets_per_second = 0;
  double mean_wire_bytes = 0;
  std::optional<double> baseline_packets_per_second;
  double sources = 0;
  std::vector<Histogram<nic::Address>::Entry> top_sources;
  std::vector<Part> parts;  // Largest first; never empty.
  // Unless this is kPackets, counts and rates are estimates, and sources are only those seen.
  Basis basis = Basis::kPackets;
  uint32_t sampling_rate = 1;  // The highest.

  // The rest describes the largest vector.
  size_t hosts = 0;
  size_t host_port_pairs = 0;
  double packets_per_pair = 0;
  PortUse source_port;
  PortUse destination_port;
  uint8_t protocol = 0;
  double mean_payload_bytes = 0;
  double fragment_share = 0;
  double tcp_option_share = 0;
  double top_content_share = 0;
  nic::Mac top_mac{};

  std::vector<Congestion> congestion;  // At the same time, where queues are watched.

  Vector lead() const { return parts.front().vector; }
  double packets_per_source_second() const { return packets / sources / std::max(seconds, 1.0); }
};

using Sample = std::vector<Observation>;

struct Incident {
  Evidence evidence;
  Sample attack;
  Sample normal;  // Good traffic to the same target, from before and during the incident.
  bool found_by_source = false;
  int64_t start = 0;  // On the capture clock.
  int64_t end = 0;
  // Good traffic came in tunnels too. Only its inner headers are known, so it may be the target's.
  bool has_tunnels = false;
};

// Suspects this close to an attack, and like it, are taken to be part of it.
constexpr int64_t kTrickleMargin = 30 * nic::kSecond;

std::string_view name(Basis basis);

double total_weight(const Sample& sample);

// Everything that a non-empty sample of suspects shows by itself. The caller knows the wall time
// and the baseline, and may know the sources and the peak better.
Evidence measure(const Sample& attack);

}  // namespace ganglion::agent
