#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "nic/frame.h"
#include "nic/telemetry/flow.h"

namespace ganglion::nic {

enum class ExportProtocol : uint8_t { kUnknown, kSflow5, kNetflow5, kNetflow9, kIpfix };
std::string_view name(ExportProtocol protocol);

constexpr uint32_t kMaxSamplingRate = 1 << 24;

// A UDP payload, and where and when it came from.
struct ExportDatagram {
  Bytes bytes;
  Address exporter;
  uint16_t port = 0;    // The exporter's.
  int64_t time_ns = 0;  // Of arrival.
  bool is_cut = false;  // By a capture's snap length, or by fragmentation.
};

enum class FieldType : uint8_t { kBytes, kUnsigned, kFloat, kAddress, kMac, kText };

struct ExportField {
  std::string_view name;  // Empty for an element that is known only by its numbers.
  FieldType type = FieldType::kBytes;
  Bytes value;
  uint64_t number = 0;  // For kUnsigned.
  uint32_t enterprise = 0;
  uint16_t id = 0;  // Of an IPFIX element, a NetFlow v9 scope, or an sFlow format.
  bool is_scope = false;

  // The name, or one made of the numbers.
  std::string label() const;
  // Safe to print. Bytes come as hexadecimal.
  std::string text() const;
  Address address() const;  // For kAddress.
  double real() const;      // For kFloat.
};

// A value whose size does not suit the type is kept as bytes.
ExportField make_field(std::string_view name, FieldType type, Bytes value);

enum class RecordKind : uint8_t { kFlow, kSample, kOptions, kCounters };
constexpr size_t kRecordKindCount = 4;
std::string_view name(RecordKind kind);

struct ExportRecord {
  RecordKind kind = RecordKind::kFlow;
  uint16_t template_id = 0;         // 0 where the protocol has no templates.
  std::vector<ExportField> fields;  // As they were sent.
  // What they say about traffic: a sampled packet, or a flow in one or both directions.
  std::optional<Frame> sample;
  std::vector<FlowRecord> flows;
  std::string_view unusable;  // Why a flow or sample record gives neither.
};

// Why something was not decoded.
enum class ExportFault : uint8_t {
  kNotAllowed,
  kUnknownVersion,
  kCutShort,
  kMalformed,
  kBadTemplate,
  kNoTemplate,
  kUnknownFormat,
  kTrailingBytes,
};
constexpr size_t kExportFaultCount = 8;
std::string_view name(ExportFault fault);

struct ExportProblem {
  ExportFault cause = ExportFault::kMalformed;
  std::string detail;
};

// All that one datagram held. It points into the datagram's bytes.
struct Export {
  ExportDatagram datagram;
  ExportProtocol protocol = ExportProtocol::kUnknown;
  uint32_t domain = 0;  // The observation domain, source id, engine or sub-agent.
  std::vector<ExportField> header;
  size_t templates = 0;
  std::vector<ExportRecord> records;
  std::vector<ExportProblem> problems;

  template <typename... Args>
  void report(ExportFault cause, fmt::format_string<Args...> format, Args&&... args) {
    problems.push_back({cause, fmt::format(format, std::forward<Args>(args)...)});
  }
};

}  // namespace ganglion::nic
