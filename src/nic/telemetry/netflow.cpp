#include "nic/telemetry/netflow.h"

#include <algorithm>

#include "nic/telemetry/cursor.h"
#include "nic/telemetry/elements.h"
#include "nic/telemetry/flow_fields.h"

namespace ganglion::nic {
namespace {

constexpr size_t kV5RecordSize = 48;
constexpr size_t kSetHeaderSize = 4;
constexpr uint16_t kPadding = 210;

struct Slot {
  uint16_t id;
  uint16_t size;
};

// A NetFlow v5 record, as the elements that it corresponds to.
constexpr auto kV5Layout =
    std::to_array<Slot>({{8, 4},  {12, 4}, {15, 4}, {10, 2}, {14, 2},       {2, 4},       {1, 4},
                         {22, 4}, {21, 4}, {7, 2},  {11, 2}, {kPadding, 1}, {6, 1},       {4, 1},
                         {5, 1},  {16, 2}, {17, 2}, {9, 1},  {13, 1},       {kPadding, 2}});

size_t header_size(ExportProtocol protocol) {
  if (protocol == ExportProtocol::kNetflow5) return 24;
  return protocol == ExportProtocol::kNetflow9 ? 20 : 16;
}

class MessageDecoder {
 public:
  MessageDecoder(Export& message, ExporterTable& table)
      : message_(message),
        table_(table),
        in_(message.datagram.bytes),
        v9_(message.protocol == ExportProtocol::kNetflow9) {}

  int64_t run() {
    if (in_.rest().size() < header_size(message_.protocol)) {
      message_.report(ExportFault::kCutShort, "{} bytes are too few for a header",
                      in_.rest().size());
      return 0;
    }
    header("version", 2);
    if (message_.protocol == ExportProtocol::kNetflow5) {
      read_v5();
    } else if (v9_) {
      read_v9();
    } else {
      read_ipfix();
    }
    return export_ns_;
  }

 private:
  uint32_t header(std::string_view name, size_t size) {
    message_.header.push_back(make_field(name, FieldType::kUnsigned, in_.take(size)));
    return static_cast<uint32_t>(message_.header.back().number);
  }

  void report_trailing(Bytes rest) {
    if (is_zero_padding(rest)) return;
    message_.report(ExportFault::kTrailingBytes, "{} bytes follow the message", rest.size());
  }

  void read_v5() {
    constexpr uint32_t kRateBits = 0x3fff;
    const uint32_t count = header("count", 2);
    const uint32_t uptime = header("sysUpTime", 4);
    export_ns_ = header("exportTime", 4) * kSecond;
    export_ns_ += header("exportNanoseconds", 4) % kSecond;
    header("sequenceNumber", 4);
    message_.domain = header("engineType", 1) << 8;
    message_.domain |= header("engineId", 1);
    RecordInterpreter interpreter(message_, table_, export_ns_, uptime,
                                  header("sampling", 2) & kRateBits);
    for (uint32_t index = 0; index < count; ++index) {
      if (in_.rest().size() < kV5RecordSize) {
        return message_.report(ExportFault::kCutShort, "{} of {} records are missing",
                               count - index, count);
      }
      ExportRecord& record = message_.records.emplace_back();
      record.fields.reserve(kV5Layout.size());
      for (const auto& [id, size] : kV5Layout) {
        const Bytes value = in_.take(size);
        if (id != kPadding) record.fields.push_back(element_field(0, id, value));
      }
      interpreter.interpret(record);
    }
    report_trailing(in_.rest());
  }

  void read_v9() {
    // Exporters disagree on what this counts, so the sets' own lengths are followed.
    header("count", 2);
    const uint32_t uptime = header("sysUpTime", 4);
    export_ns_ = header("exportTime", 4) * kSecond;
    header("sequenceNumber", 4);
    message_.domain = header("sourceId", 4);
    read_sets(in_.rest(), {message_, table_, export_ns_, uptime, 0});
  }

  void read_ipfix() {
    const size_t length = header("length", 2);
    export_ns_ = header("exportTime", 4) * kSecond;
    header("sequenceNumber", 4);
    message_.domain = header("observationDomainId", 4);
    if (length < header_size(message_.protocol)) {
      return message_.report(ExportFault::kMalformed,
                             "a message of {} bytes is shorter than its header", length);
    }
    const size_t body = length - header_size(message_.protocol);
    const Bytes rest = in_.rest();
    read_sets(rest.first(std::min(body, rest.size())),
              {message_, table_, export_ns_, std::nullopt, 0});
    if (body > rest.size()) {
      message_.report(ExportFault::kCutShort, "{} of the message's {} bytes are missing",
                      body - rest.size(), length);
    }
    report_trailing(after(rest, body));
  }

  void read_sets(Bytes bytes, RecordInterpreter interpreter) {
    const uint16_t template_set = v9_ ? 0 : 2;
    for (Cursor sets(bytes);
         !is_zero_padding(sets.rest().first(std::min(sets.rest().size(), kSetHeaderSize)));) {
      const uint16_t id = sets.u16();
      const uint16_t length = sets.u16();
      if (!sets.ok()) return message_.report(ExportFault::kCutShort, "a set's header is cut");
      if (length < kSetHeaderSize) {
        return message_.report(ExportFault::kMalformed, "set {} has a length of {}", id, length);
      }
      const size_t size = length - kSetHeaderSize;
      const Bytes body = sets.take(std::min(size, sets.rest().size()));
      if (id >= ExportTemplate::kFirstId) {
        read_data(id, body, body.size() == size, interpreter);
      } else if (id == template_set || id == template_set + 1) {
        read_templates(Cursor(body), id != template_set);
      } else {
        message_.report(ExportFault::kUnknownFormat, "set id {} is reserved", id);
      }
      if (body.size() < size) {
        message_.report(ExportFault::kCutShort, "set {} lacks {} of its {} bytes", id,
                        size - body.size(), length);
      }
      bytes = sets.rest();
    }
    report_trailing(bytes);
  }

  TemplateKey key_of(uint16_t id) const {
    return {message_.protocol, message_.domain, id, message_.datagram.port};
  }

  // Returns what is wrong with the template, if anything.
  std::string_view read_layout(Cursor& in, size_t count, ExportTemplate& layout) const {
    constexpr uint16_t kEnterpriseBit = 0x8000;
    size_t scopes = 0;
    if (layout.is_options && v9_) {
      // Both are sizes in bytes.
      const size_t option_bytes = in.u16();
      if ((count | option_bytes) % 4 != 0) {
        in.take(count + option_bytes);
        return "has lengths that are not those of whole fields";
      }
      scopes = count / 4;
      count = scopes + option_bytes / 4;
    } else if (layout.is_options) {
      scopes = in.u16();
    }
    for (size_t index = 0; index < count && in.ok(); ++index) {
      ExportTemplate::Field field{.id = in.u16(), .length = in.u16(), .is_scope = index < scopes};
      if (!v9_ && (field.id & kEnterpriseBit) != 0) {
        field.id -= kEnterpriseBit;
        field.enterprise = in.u32();
      }
      if (field.length > 0) layout.fields.push_back(field);
    }
    if (!in.ok()) return "runs past the end of its set";
    if (scopes > count) return "has more scopes than fields";
    if (layout.fields.size() > ExportTemplate::kMaxFields) return "has more than 512 fields";
    return layout.fields.empty() ? "has no field with a length" : "";
  }

  void read_templates(Cursor in, bool is_options) {
    while (in.rest().size() >= 4 && !is_zero_padding(in.rest())) {
      const uint16_t id = in.u16();
      const uint16_t count = in.u16();
      // A withdrawal, which means nothing over UDP (RFC 7011, 8.4).
      if (count == 0 && !v9_) continue;
      ExportTemplate layout{is_options};
      std::string_view fault = read_layout(in, count, layout);
      if (id < ExportTemplate::kFirstId) fault = "has a reserved id";
      if (fault.empty()) {
        table_.set_template(message_.datagram.exporter, key_of(id), std::move(layout));
        ++message_.templates;
      } else {
        // The template that it was meant to replace would misread the records that follow.
        if (!message_.datagram.is_cut)
          table_.forget_template(message_.datagram.exporter, key_of(id));
        message_.report(ExportFault::kBadTemplate, "template {} {}", id, fault);
      }
    }
  }

  ExportRecord read_record(Cursor& in, uint16_t id, const ExportTemplate& layout) const {
    ExportRecord record{layout.is_options ? RecordKind::kOptions : RecordKind::kFlow, id};
    record.fields.reserve(layout.fields.size());
    for (const ExportTemplate::Field& field : layout.fields) {
      size_t length = field.length;
      if (length == ExportTemplate::kVariableLength) {
        length = in.u8();
        if (length == UINT8_MAX) length = in.u16();
      }
      const Bytes value = in.take(length);
      record.fields.push_back(v9_ && field.is_scope
                                  ? netflow9_scope_field(field.id, value)
                                  : element_field(field.enterprise, field.id, value));
      record.fields.back().is_scope = field.is_scope;
    }
    return record;
  }

  void read_data(uint16_t id, Bytes body, bool is_whole, RecordInterpreter& interpreter) {
    const ExportTemplate* found = table_.find_template(message_.datagram.exporter, key_of(id));
    if (found == nullptr) {
      return message_.report(ExportFault::kNoTemplate,
                             "{} bytes of records need template {}, which has not been seen",
                             body.size(), id);
    }
    // A copy, because an options record changes the table.
    const ExportTemplate layout = *found;
    for (Cursor in(body); !in.rest().empty();) {
      const Bytes rest = in.rest();
      ExportRecord record = read_record(in, id, layout);
      if (!in.ok()) {
        // Padding is shorter than a record, and need not be zeros.
        if (is_whole && rest.size() >= 4 && !is_zero_padding(rest)) {
          message_.report(ExportFault::kTrailingBytes,
                          "the last {} bytes of set {} are no whole record", rest.size(), id);
        }
        return;
      }
      interpreter.interpret(record);
      message_.records.push_back(std::move(record));
    }
  }

  Export& message_;
  ExporterTable& table_;
  Cursor in_;
  bool v9_;
  int64_t export_ns_ = 0;
};

}  // namespace

size_t netflow_message_size(Bytes bytes, ExportProtocol protocol) {
  const size_t header = header_size(protocol);
  if (bytes.size() < header + kSetHeaderSize) return 0;
  const size_t stated = load_be16(&bytes[2]);
  if (protocol == ExportProtocol::kNetflow5) {
    const size_t size = header + stated * kV5RecordSize;
    return stated > 0 && size <= bytes.size() ? size : 0;
  }
  const bool v9 = protocol == ExportProtocol::kNetflow9;
  if (!v9 && stated > bytes.size()) return 0;
  const size_t end = v9 ? bytes.size() : stated;
  size_t offset = header;
  while (offset + kSetHeaderSize <= end) {
    const uint16_t id = load_be16(&bytes[offset]);
    const uint16_t length = load_be16(&bytes[offset + 2]);
    const bool is_set = id >= ExportTemplate::kFirstId || id / 2 == (v9 ? 0 : 1);
    if (!is_set || length < kSetHeaderSize || offset + length > end) break;
    offset += length;
  }
  if (offset == header) return 0;
  if (is_zero_padding(bytes.subspan(offset, end - offset))) return end;
  // NetFlow v9 states no length, so in a file only the next header shows where a message ends.
  return v9 && end - offset > header && load_be16(&bytes[offset]) == 9 ? offset : 0;
}

int64_t decode_netflow(Export& message, ExporterTable& table) {
  return MessageDecoder(message, table).run();
}

}  // namespace ganglion::nic
