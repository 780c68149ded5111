#pragma once

#include <array>

#include "nic/telemetry/exporter_table.h"

namespace ganglion::nic {

// A sampling rate that holds whatever the exporters themselves say.
struct RateOverride {
  std::optional<Prefix> exporters;  // Empty for all.
  uint32_t rate = 1;

  // "1000", or "192.0.2.0/24=1000".
  static Result<RateOverride> parse(std::string_view text);
};

struct DecoderOptions {
  std::vector<Prefix> allowed;      // By the datagram's source address. Empty for all.
  std::vector<RateOverride> rates;  // The longest prefix wins.
  // For live input: moves times onto the clock of arrival where an exporter's own is wrong.
  bool follow_arrival_clock = false;
};

struct DecoderCounters {
  uint64_t datagrams = 0;
  uint64_t templates = 0;
  std::array<uint64_t, kRecordKindCount> records{};
  uint64_t unusable = 0;      // Decoded, but without what perception needs.
  uint64_t rate_unknown = 0;  // Flows whose sampler has not announced its rate.
  std::array<uint64_t, kExportFaultCount> faults{};
  uint64_t evictions = 0;
};

// By the version number alone.
ExportProtocol export_protocol_of(Bytes bytes);
// The size of the message that `bytes` start with, if its parts fit together; else 0.
size_t export_message_size(Bytes bytes);

// Decodes sFlow v5, NetFlow v5 and v9, and IPFIX. For one thread.
class ExportDecoder {
 public:
  explicit ExportDecoder(DecoderOptions options = {}, ExporterTable table = {})
      : options_(std::move(options)), table_(std::move(table)) {}

  bool allows(Address exporter) const;
  // Never fails: what cannot be decoded is among the problems. Valid until the next call.
  const Export& decode(const ExportDatagram& datagram);

  const ExporterTable& table() const { return table_; }
  DecoderCounters counters() const;

 private:
  void apply_override();
  void follow_arrival(int64_t export_ns);
  void count();

  DecoderOptions options_;
  ExporterTable table_;
  Export message_;
  DecoderCounters counters_;
};

}  // namespace ganglion::nic
