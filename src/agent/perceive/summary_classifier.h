#pragma once

#include <vector>

#include "agent/perceive/flow_table.h"
#include "nic/telemetry/flow.h"

namespace ganglion::agent {

// Classifies samples and slices of flow records, where no conversation can be followed packet by
// packet. Whatever could be part of one is trusted. The rest is suspect only beyond what the
// conversations around it account for, which the allowances express.
class SummaryClassifier {
 public:
  // So many packets of `vector` are to be expected at `host`. For kTrusted: probes from `host`.
  struct Allowance {
    nic::Address host;
    Vector vector;
    float packets;
  };

  explicit SummaryClassifier(FlowTable& flows) : flows_(flows) {}

  // Each sets the observation's `flow`, `vector` and `is_probe`, and returns what it allows for,
  // which is valid until the next call.
  const std::vector<Allowance>& classify_sample(Observation& o, nic::Bytes payload);
  const std::vector<Allowance>& classify_slice(Observation& o, const nic::FlowSlice& slice);

 private:
  struct Context {
    uint64_t packets = 1;  // That the flags are the union of.
    bool is_first = true;
    bool answered = false;
    uint8_t reply_flags = 0;
    nic::Bytes payload;
  };

  void classify(Observation& o, const Context& context);
  Vector classify_flow(Observation& o, const Context& context);
  Vector classify_tcp(Observation& o, const Context& context, Flow& flow);
  Vector classify_datagram(const Observation& o, const Context& context, Flow& flow);
  Vector classify_icmp(const Observation& o, const Context& context);
  bool repeats_content(const Observation& o, nic::Bytes payload);
  void allow(const Observation& o, nic::Address host, Vector vector, float times);

  FlowTable& flows_;
  std::vector<Allowance> allowances_;
};

}  // namespace ganglion::agent
