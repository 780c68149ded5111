#pragma once

#include <optional>

#include "agent/perceive/arp_watch.h"
#include "agent/perceive/flow_table.h"

namespace ganglion::agent {

// Tells packets of real conversations from suspects. It works on one direction alone too: TCP
// whose sequence numbers make progress, and UDP whose content keeps changing, prove themselves.
class Classifier {
 public:
  struct Outcome {
    // What tells this packet from its like, for thresholds that need variety; 0 for its source.
    uint32_t variety = 0;
    // Earlier suspects that this packet clears. `cleared()` describes them.
    uint8_t cleared = 0;
  };

  // Sets each `flow`, which the calls below need.
  static void prepare(std::span<Observation> observations);
  void prefetch(const Observation& observation) const { flows_.prefetch(observation.flow); }
  // Sets `vector`, `content` and `is_probe`.
  Outcome classify(Observation& observation, nic::Bytes payload);
  // The first packet of the flow that the last classify() cleared, as it was classified.
  const Observation& cleared() const { return cleared_; }

  // The vector of an earlier observation, given what its flow has done since.
  Vector in_hindsight(const Observation& observation) const;

  FlowTable& flows() { return flows_; }
  uint64_t evictions() const { return flows_.evictions() + arp_.evictions(); }

 private:
  Vector classify_tcp(Observation& o, nic::Bytes payload, Flow& flow, bool is_new);
  Vector classify_established(Observation& o, nic::Bytes payload, Flow& flow);
  Vector classify_datagram(Observation& o, nic::Bytes payload, Flow& flow, bool is_new);
  Vector classify_icmp(Observation& o, nic::Bytes payload, Flow& flow, bool is_new);
  Vector classify_flow(Observation& o, nic::Bytes payload);
  Vector classify_arp(Observation& o);
  void clear(const Observation& witness, Flow& flow);

  FlowTable flows_;
  ArpWatch arp_;
  Outcome outcome_;
  Observation cleared_;
};

}  // namespace ganglion::agent
