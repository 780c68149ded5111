#pragma once

#include "nic/telemetry/exporter_table.h"

namespace ganglion::nic {

// Early enough that sums and differences of times cannot overflow.
constexpr int64_t kLatestFlowNs = (int64_t{1} << 32) * kSecond;

// Works out what the records of one NetFlow or IPFIX message mean.
class RecordInterpreter {
 public:
  // `uptime_ms` is the header's, which IPFIX lacks. `header_rate` is NetFlow v5's, or 0.
  RecordInterpreter(const Export& message, ExporterTable& table, int64_t export_ns,
                    std::optional<uint32_t> uptime_ms, uint32_t header_rate);

  // Learns from an options record. Fills in the flows or the sample of any other.
  void interpret(ExportRecord& record);

 private:
  class Values;
  struct Span {
    int64_t start_ns;
    int64_t end_ns;
  };

  void learn(const Values& values, const ExportRecord& record);
  RateKey subject_of(const Values& values, const ExportRecord& record) const;
  std::optional<uint32_t> rate_for(const Values& values, uint16_t template_id) const;
  int64_t time_at_uptime(const Values& values, uint32_t uptime_ms);
  Span span_of(const Values& values);
  void read_flows(const Values& values, ExportRecord& record);

  ExporterTable& table_;
  Address exporter_;
  ExportProtocol protocol_;
  uint32_t domain_;
  int64_t export_ns_;
  bool has_uptime_;
  uint32_t header_rate_;
  BootTime boot_;
};

// Completes a flow's packet from its addresses, protocol, ports, flags, type and counts.
void derive_packet(FlowRecord& flow);

}  // namespace ganglion::nic
