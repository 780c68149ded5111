#include "cli/report/export_report.h"

#include <map>

#include "base/text.h"
#include "base/timestamp.h"
#include "nic/packet/parser.h"

namespace ganglion::cli {
namespace {

using nic::ExportField;
using nic::Packet;

std::string time_of(int64_t unix_ns) {
  return rfc3339(std::chrono::system_clock::time_point(std::chrono::nanoseconds(unix_ns)), 3);
}

std::string counted(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", with_commas(count), noun, count == 1 ? "" : "s");
}

std::string value_json(const ExportField& field) {
  if (field.type == nic::FieldType::kFloat) return json_number(field.real());
  return field.type == nic::FieldType::kUnsigned ? field.text() : json_string(field.text());
}

// A field that comes more than once gives a list.
JsonObject fields_json(const std::vector<ExportField>& fields) {
  std::vector<std::string> order;
  std::map<std::string, std::vector<std::string>> values;
  for (const ExportField& field : fields) {
    std::string label = field.label();
    values[label].push_back(value_json(field));
    if (values[label].size() == 1) order.push_back(std::move(label));
  }
  JsonObject json;
  for (const std::string& label : order) {
    const std::vector<std::string>& list = values[label];
    json.raw(label, list.size() == 1 ? list.front() : json_list(list));
  }
  return json;
}

bool has_ports(const Packet& p) { return p.has_transport && !p.is_icmp(); }
bool has_flags(const Packet& p) {
  return p.has_transport && p.is_tcp() && (p.lacks & nic::lacks::kTcpFlags) == 0;
}

JsonObject packet_json(const Packet& p) {
  JsonObject json;
  json.add("source", p.source.to_string()).add("destination", p.destination.to_string());
  if (!p.is_arp) json.add("protocol", p.protocol);
  if (has_ports(p))
    json.add("source_port", p.source_port).add("destination_port", p.destination_port);
  if (has_flags(p)) json.add("tcp_flags", p.tcp_flags);
  if (p.has_transport && p.is_icmp()) json.add("icmp_type", p.type).add("icmp_code", p.code);
  return json;
}

std::string packet_text(const Packet& p) {
  const auto end = [&](nic::Address address, uint16_t port) {
    if (!has_ports(p)) return address.to_string();
    return fmt::format(fmt::runtime(address.is_v4() ? "{}:{}" : "[{}]:{}"), address.to_string(),
                       port);
  };
  std::string kind = fmt::format("protocol {}", p.protocol);
  if (p.is_tcp()) kind = has_flags(p) ? fmt::format("tcp {:#04x}", p.tcp_flags) : "tcp";
  if (p.is_udp()) kind = "udp";
  if (p.is_icmp()) kind = p.has_transport ? fmt::format("icmp {}/{}", p.type, p.code) : "icmp";
  if (p.is_arp) kind = "arp";
  return fmt::format("{} > {} {}", end(p.source, p.source_port),
                     end(p.destination, p.destination_port), kind);
}

bool is_rate_known(const nic::FlowRecord& flow) { return !flow.sampled || flow.sampling_rate > 1; }

JsonObject origin_json(const nic::Export& message, std::string_view type) {
  JsonObject json;
  json.add("type", type).add("exporter", message.datagram.exporter.to_string());
  return json.add("format", name(message.protocol)).add("domain", message.domain);
}

std::string record_json(const nic::Export& message, const nic::ExportRecord& record) {
  JsonObject json = origin_json(message, name(record.kind));
  json.add_if_any("template", record.template_id).add_if_any("unusable", record.unusable);
  std::vector<std::string> flows;
  flows.reserve(record.flows.size());
  for (const nic::FlowRecord& flow : record.flows) {
    JsonObject one = packet_json(flow.packet);
    one.add("packets", flow.packets).add_if_any("bytes", flow.bytes);
    one.add("start", time_of(flow.start_ns)).add("end", time_of(flow.end_ns));
    one.raw("sampling_rate", is_rate_known(flow) ? std::to_string(flow.sampling_rate) : "null");
    flows.push_back(one.str());
  }
  if (!flows.empty()) json.raw("flows", json_list(flows));
  if (record.sample) {
    Packet packet;
    nic::Bytes payload;
    const nic::ParseOutcome outcome = parse(*record.sample, packet, payload);
    JsonObject sample = outcome == nic::ParseOutcome::kParsed
                            ? packet_json(packet)
                            : JsonObject().add("not_parsed", name(outcome));
    sample.add("bytes", record.sample->wire_length).add("time", time_of(record.sample->time_ns));
    json.add("sample", sample.add("sampling_rate", record.sample->weight));
  }
  return json.add("header", fields_json(message.header))
      .add("fields", fields_json(record.fields))
      .str();
}

std::string record_text(const nic::ExportRecord& record) {
  std::vector<std::string> parts;
  parts.reserve(record.flows.size());
  for (const nic::FlowRecord& flow : record.flows) {
    parts.push_back(fmt::format(
        "{} {}, {}, {} in {:.3f} s, 1:{}", time_of(flow.start_ns), packet_text(flow.packet),
        counted(flow.packets, "packet"), counted(flow.bytes, "byte"),
        static_cast<double>(flow.end_ns - flow.start_ns) / nic::kSecond,
        is_rate_known(flow) ? std::to_string(flow.sampling_rate) : "unknown"));
  }
  if (record.sample) {
    Packet packet;
    nic::Bytes payload;
    const nic::ParseOutcome outcome = parse(*record.sample, packet, payload);
    parts.push_back(fmt::format(
        "{} {}, {}, 1:{}", time_of(record.sample->time_ns),
        outcome == nic::ParseOutcome::kParsed ? packet_text(packet) : std::string(name(outcome)),
        counted(record.sample->wire_length, "byte"), record.sample->weight));
  }
  if (!parts.empty()) return joined(parts, "; ");
  if (!record.unusable.empty()) parts.push_back(fmt::format("({})", record.unusable));
  for (const ExportField& field : record.fields) {
    parts.push_back(field.label() + '=' +
                    (field.type == nic::FieldType::kText ? value_json(field) : field.text()));
  }
  return joined(parts, " ");
}

}  // namespace

std::string describe_export(const nic::Export& message, bool json) {
  const std::string origin =
      fmt::format("{} {}", message.datagram.exporter.to_string(), name(message.protocol));
  std::string out;
  for (const nic::ExportRecord& record : message.records) {
    out += json ? record_json(message, record)
                : fmt::format("{} {} {}", origin, name(record.kind), record_text(record));
    out += '\n';
  }
  for (const auto& [cause, detail] : message.problems) {
    out +=
        json ? origin_json(message, "problem").add("cause", name(cause)).add("detail", detail).str()
             : fmt::format("{} problem {}: {}", origin, name(cause), detail);
    out += '\n';
  }
  return out;
}

std::string describe_counters(const nic::DecoderCounters& counters) {
  std::vector<std::string> decoded;
  for (size_t index = 0; index < nic::kRecordKindCount; ++index) {
    if (counters.records[index] == 0) continue;
    decoded.push_back(counted(counters.records[index],
                              fmt::format("{} record", name(static_cast<nic::RecordKind>(index)))));
  }
  if (counters.templates > 0) decoded.push_back(counted(counters.templates, "template"));
  std::vector<std::string> faults;
  for (size_t index = 0; index < nic::kExportFaultCount; ++index) {
    if (counters.faults[index] == 0) continue;
    faults.push_back(fmt::format("{} {}", with_commas(counters.faults[index]),
                                 name(static_cast<nic::ExportFault>(index))));
  }
  return counted(counters.datagrams, "export datagram") +
         (decoded.empty() ? "" : ": " + joined(decoded, ", ")) +
         (faults.empty() ? "" : " (not decoded: " + joined(faults, ", ") + ")");
}

JsonObject counters_json(const nic::DecoderCounters& counters) {
  JsonObject records;
  for (size_t index = 0; index < nic::kRecordKindCount; ++index) {
    records.add(name(static_cast<nic::RecordKind>(index)), counters.records[index]);
  }
  JsonObject faults;
  for (size_t index = 0; index < nic::kExportFaultCount; ++index) {
    faults.add(name(static_cast<nic::ExportFault>(index)), counters.faults[index]);
  }
  JsonObject json;
  json.add("datagrams", counters.datagrams).add("templates", counters.templates);
  json.add("records", records).add("not_decoded", faults).add("unusable", counters.unusable);
  return json.add("rate_unknown", counters.rate_unknown).add("evictions", counters.evictions);
}

}  // namespace ganglion::cli
