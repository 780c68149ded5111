#include "nic/telemetry/flow_fields.h"

#include <algorithm>
#include <cmath>

#include "nic/telemetry/elements.h"

namespace ganglion::nic {
namespace {

// The elements that carry meaning here. elements.cpp has their full names.
enum Id : uint16_t {
  kOctets = 1,
  kPackets = 2,
  kProtocol = 4,
  kTcpFlags = 6,
  kSourcePort = 7,
  kSourceV4 = 8,
  kIngress = 10,
  kDestinationPort = 11,
  kDestinationV4 = 12,
  kEgress = 14,
  kEndUptime = 21,
  kStartUptime = 22,
  kPostOctets = 23,
  kPostPackets = 24,
  kSourceV6 = 27,
  kDestinationV6 = 28,
  kIcmpV4 = 32,
  kSamplingInterval = 34,
  kSamplerId = 48,
  kSamplerInterval = 50,
  kTotalOctets = 85,
  kTotalPackets = 86,
  kIcmpV6 = 139,
  kTemplateId = 145,
  kDomainId = 149,
  kStartSeconds = 150,  // Each end is one higher than its start.
  kStartMilliseconds = 152,
  kStartMicroseconds = 154,
  kStartNanoseconds = 156,
  kStartDelta = 158,
  kInitTime = 160,
  kDurationMilliseconds = 161,
  kDurationMicroseconds = 162,
  kIcmpTypeV4 = 176,
  kIcmpCodeV4 = 177,
  kIcmpTypeV6 = 178,
  kIcmpCodeV6 = 179,
  kUdpSourcePort = 180,
  kUdpDestinationPort = 181,
  kTcpSourcePort = 182,
  kTcpDestinationPort = 183,
  kInitiatorOctets = 231,
  kResponderOctets = 232,
  kInitiatorPackets = 298,
  kResponderPackets = 299,
  kSelectorId = 302,
  kPacketInterval = 305,
  kPacketSpace = 306,
  kTimeInterval = 307,
  kTimeSpace = 308,
  kSamplingSize = 309,
  kSamplingPopulation = 310,
  kSamplingProbability = 311,
  kFrameSize = 312,
  kIpSection = 313,
  kFrameSection = 315,
  kObservedSeconds = 322,
  kObservedMilliseconds = 323,
};

constexpr int64_t kMillisecond = kSecond / 1000;
constexpr int64_t kLongestFlowNs = kSecond * 7 * 86400;
// A usual active timeout.
constexpr int64_t kUndatedFlowNs = 60 * kSecond;
constexpr int64_t kClockSlackMs = 2000;
constexpr int64_t kOldestFlowMs = 3'600'000;  // By the time that it is exported.
constexpr uint64_t kMostPackets = uint64_t{1} << 40;

int64_t in_ns(uint64_t count, int64_t unit_ns) {
  return static_cast<int64_t>(std::min<uint64_t>(count, kLatestFlowNs / unit_ns)) * unit_ns;
}

int64_t from_ntp(uint64_t stamp) {
  constexpr uint32_t kSecondsBefore1970 = 2'208'988'800;
  const uint32_t seconds = static_cast<uint32_t>(stamp >> 32) - kSecondsBefore1970;
  return seconds * kSecond + static_cast<int64_t>((stamp & UINT32_MAX) * kSecond >> 32);
}

}  // namespace

class RecordInterpreter::Values {
 public:
  explicit Values(std::span<const ExportField> fields) : fields_(fields) {}

  const ExportField* find(uint16_t id, FieldType type, uint32_t enterprise = 0) const {
    for (const ExportField& field : fields_) {
      if (field.id == id && field.enterprise == enterprise && field.type == type) return &field;
    }
    return nullptr;
  }

  // The first of these that is not 0; else 0 if any is there.
  std::optional<uint64_t> number(std::initializer_list<int> ids, uint32_t enterprise = 0) const {
    std::optional<uint64_t> value;
    for (const int id : ids) {
      const ExportField* field = find(static_cast<uint16_t>(id), FieldType::kUnsigned, enterprise);
      if (field != nullptr && value.value_or(0) == 0) value = field->number;
    }
    return value;
  }
  uint64_t or_zero(std::initializer_list<int> ids, uint32_t enterprise = 0) const {
    return number(ids, enterprise).value_or(0);
  }

  // A template may hold both families, and leave one at zero.
  bool read_addresses(Packet& packet) const {
    for (const auto& [from, to] :
         {std::pair(kSourceV4, kDestinationV4), {kSourceV6, kDestinationV6}}) {
      const ExportField* source = find(from, FieldType::kAddress);
      const ExportField* destination = find(to, FieldType::kAddress);
      if (source == nullptr || destination == nullptr) continue;
      packet.source = source->address();
      packet.destination = destination->address();
      if (packet.source.is_v4() == packet.destination.is_v4() && packet.destination != Address() &&
          packet.destination != Address::v4(0)) {
        return true;
      }
    }
    return false;
  }

  void read_transport(Packet& p) const {
    const auto port = [&](int any, int of_tcp, int of_udp) {
      return static_cast<uint16_t>(or_zero({any, p.is_tcp() ? of_tcp : of_udp}));
    };
    p.source_port = port(kSourcePort, kTcpSourcePort, kUdpSourcePort);
    p.destination_port = port(kDestinationPort, kTcpDestinationPort, kUdpDestinationPort);
    p.tcp_flags = static_cast<uint8_t>(or_zero({kTcpFlags}));
    if (!number({kSourcePort, kTcpSourcePort, kUdpSourcePort}) ||
        !number({kDestinationPort, kTcpDestinationPort, kUdpDestinationPort})) {
      p.source_port = p.destination_port = 0;
    }
    if (!p.is_icmp()) return;
    auto both = number({kIcmpV4, kIcmpV6});
    if (const auto type = number({kIcmpTypeV4, kIcmpTypeV6})) {
      both = *type << 8 | (or_zero({kIcmpCodeV4, kIcmpCodeV6}) & 0xff);
    }
    // NetFlow v5 puts them in the destination port, and later exporters kept the habit.
    if (both.value_or(0) == 0 && p.source_port == 0 && number({kDestinationPort})) {
      both = p.destination_port;
    }
    if (!both) p.lacks |= lacks::kIcmpType;
    p.type = static_cast<uint8_t>(both.value_or(0) >> 8);
    p.code = static_cast<uint8_t>(both.value_or(0));
  }

  std::optional<uint32_t> sampling_rate() const {
    const auto real = [&](int id) { return static_cast<double>(or_zero({id})); };
    auto rate = static_cast<double>(or_zero({kSamplingInterval, kSamplerInterval}));
    for (const auto& [taken, skipped] :
         {std::pair(kPacketInterval, kPacketSpace), {kTimeInterval, kTimeSpace}}) {
      if (rate > 0 || real(taken) == 0) continue;
      // With no space beside it, exporters mean the interval as "one in so many".
      if (number({skipped})) {
        rate = 1 + real(skipped) / real(taken);
      } else if (taken == kPacketInterval) {
        rate = real(taken);
      }
    }
    if (rate == 0 && real(kSamplingSize) > 0)
      rate = real(kSamplingPopulation) / real(kSamplingSize);
    const ExportField* probability = find(kSamplingProbability, FieldType::kFloat);
    if (rate == 0 && probability != nullptr && probability->real() > 0)
      rate = 1 / probability->real();
    if (rate < 1 || rate > kMaxSamplingRate) return std::nullopt;
    return static_cast<uint32_t>(std::lround(rate));
  }

  // The flow's start (0) or end (1), from the finest clock that it names.
  std::optional<int64_t> absolute_time(int end, int64_t export_ns) const {
    if (const uint64_t ntp = or_zero({kStartNanoseconds + end, kStartMicroseconds + end})) {
      return from_ntp(ntp);
    }
    if (const uint64_t ms = or_zero({kStartMilliseconds + end})) return in_ns(ms, kMillisecond);
    if (const auto before = number({kStartDelta + end})) return export_ns - in_ns(*before, 1000);
    if (const uint64_t seconds = or_zero({kStartSeconds + end})) {
      return in_ns(seconds, kSecond) + end * (kSecond - 1);
    }
    return std::nullopt;
  }

 private:
  std::span<const ExportField> fields_;
};

void derive_packet(FlowRecord& flow) {
  constexpr uint64_t kEthernetHeader = 14;
  Packet& p = flow.packet;
  p.lacks |= lacks::kDetail;
  p.next_header = p.protocol;
  const bool has_ports = p.is_tcp() || p.is_udp();
  if (!has_ports) p.source_port = p.destination_port = 0;
  // Later fragments are exported with ports of 0, and so is everything by some exporters.
  p.has_transport = has_ports ? (p.source_port | p.destination_port) != 0
                              : p.is_icmp() && (p.lacks & lacks::kIcmpType) == 0;
  if (has_ports && !p.has_transport) p.lacks |= lacks::kPorts;
  if (!p.is_tcp()) p.tcp_flags = 0;
  // Exporters that do not track flags send 0.
  if (p.is_tcp() && p.tcp_flags == 0) p.lacks |= lacks::kTcpFlags;

  p.length = static_cast<uint16_t>(std::min<uint64_t>(flow.bytes / flow.packets, UINT16_MAX));
  p.wire_length = p.length == 0 ? 0 : static_cast<uint32_t>(p.length + kEthernetHeader);
  // TCP options cannot be told from payload, so the usual ones are taken for granted.
  const int headers = (p.destination.is_v4() ? 20 : 40) + (p.is_tcp()        ? 40
                                                           : p.has_transport ? 8
                                                                             : 0);
  p.payload_length = static_cast<uint16_t>(std::max(p.length - headers, 0));
}

RecordInterpreter::RecordInterpreter(const Export& message, ExporterTable& table, int64_t export_ns,
                                     std::optional<uint32_t> uptime_ms, uint32_t header_rate)
    : table_(table),
      exporter_(message.datagram.exporter),
      protocol_(message.protocol),
      domain_(message.domain),
      export_ns_(export_ns),
      has_uptime_(uptime_ms.has_value()),
      header_rate_(header_rate),
      boot_(table.boot_time(exporter_, domain_)) {
  if (!uptime_ms) return;
  // A header with whole seconds would move the flows of each message by up to a second.
  const int64_t boot_ms = export_ns / kMillisecond - *uptime_ms;
  if (boot_.inferred && std::abs(boot_ms - *boot_.inferred) <= kClockSlackMs) return;
  boot_.inferred = boot_ms;
  table_.set_boot_time(exporter_, domain_, boot_);
}

RateKey RecordInterpreter::subject_of(const Values& values, const ExportRecord& record) const {
  using enum RateKey::Scope;
  const auto domain = static_cast<uint32_t>(values.number({kDomainId}).value_or(domain_));
  if (const auto id = values.number({kSamplerId, kSelectorId})) return {kSampler, *id, domain};
  const bool v9 = protocol_ == ExportProtocol::kNetflow9;
  for (const ExportField& field : record.fields) {
    if (!field.is_scope || field.enterprise != 0) continue;
    const auto is = [&](Netflow9Scope scope) { return v9 && field.id == static_cast<int>(scope); };
    if (is(Netflow9Scope::kSystem)) return {kExporter};
    if (field.number == 0) continue;
    if (is(Netflow9Scope::kInterface) || (!v9 && (field.id == kIngress || field.id == kEgress))) {
      return {kInterface, field.number, domain};
    }
    if (is(Netflow9Scope::kTemplate) || (!v9 && field.id == kTemplateId)) {
      return {kTemplate, field.number, domain};
    }
  }
  return {kDomain, 0, domain};
}

void RecordInterpreter::learn(const Values& values, const ExportRecord& record) {
  if (const auto rate = values.sampling_rate()) {
    const RateKey subject = subject_of(values, record);
    table_.set_rate(exporter_, subject, *rate);
    // Line cards each call themselves the system, and may differ.
    if (subject.scope == RateKey::Scope::kExporter) {
      table_.set_rate(exporter_, {RateKey::Scope::kDomain, 0, domain_}, *rate);
    }
  }
  if (const uint64_t init_ms = values.or_zero({kInitTime})) {
    boot_.announced = in_ns(init_ms, kMillisecond) / kMillisecond;
    table_.set_boot_time(exporter_, domain_, boot_);
  }
}

std::optional<uint32_t> RecordInterpreter::rate_for(const Values& values,
                                                    uint16_t template_id) const {
  using enum RateKey::Scope;
  if (protocol_ == ExportProtocol::kNetflow5) {
    return header_rate_ != 0 ? std::optional(header_rate_) : std::nullopt;
  }
  if (const auto rate = values.sampling_rate()) return rate;
  const auto sampler = values.number({kSamplerId, kSelectorId});
  if (const auto rate =
          sampler ? table_.find_rate(exporter_, {kSampler, *sampler, domain_}) : std::nullopt) {
    return rate;
  }
  for (const RateKey& key : {RateKey{kTemplate, template_id, domain_},
                             RateKey{kInterface, values.or_zero({kIngress}), domain_},
                             RateKey{kInterface, values.or_zero({kEgress}), domain_},
                             RateKey{kDomain, 0, domain_}, RateKey{kExporter}}) {
    if (const auto rate = table_.find_rate(exporter_, key)) return rate;
  }
  return sampler ? std::nullopt : table_.common_sampler_rate(exporter_, domain_);
}

int64_t RecordInterpreter::time_at_uptime(const Values& values, uint32_t uptime_ms) {
  const int64_t export_ms = export_ns_ / kMillisecond;
  std::optional<int64_t> boot_ms = has_uptime_ ? boot_.inferred : boot_.announced;
  if (const uint64_t init_ms = has_uptime_ ? 0 : values.or_zero({kInitTime})) {
    boot_ms = in_ns(init_ms, kMillisecond) / kMillisecond;
  }
  if (!boot_ms) {
    // No flow ends after its export, and the freshest one ends about then.
    const int64_t latest_boot = export_ms - uptime_ms;
    if (!boot_.inferred || latest_boot < *boot_.inferred - kClockSlackMs ||
        latest_boot > *boot_.inferred + kOldestFlowMs) {
      boot_.inferred = latest_boot;
      table_.set_boot_time(exporter_, domain_, boot_);
    }
    boot_ms = boot_.inferred;
  }
  // The uptime wraps after 49 days.
  const auto age_ms = static_cast<int32_t>(static_cast<uint32_t>(export_ms - *boot_ms) - uptime_ms);
  return (export_ms - age_ms) * kMillisecond;
}

RecordInterpreter::Span RecordInterpreter::span_of(const Values& values) {
  std::optional<int64_t> start = values.absolute_time(0, export_ns_);
  std::optional<int64_t> end = values.absolute_time(1, export_ns_);
  std::optional<int64_t> duration;
  if (const auto ms = values.number({kDurationMilliseconds})) duration = in_ns(*ms, kMillisecond);
  if (const auto us = values.number({kDurationMicroseconds})) duration = in_ns(*us, 1000);
  const auto first = values.number({kStartUptime});
  const auto last = values.number({kEndUptime});
  // Zeros are left by exporters that keep no times, and are true only soon after a boot.
  const auto boot_ms = has_uptime_ ? boot_.inferred : boot_.announced;
  const bool just_booted = boot_ms && export_ns_ / kMillisecond - *boot_ms < kOldestFlowMs;
  if (!end && (just_booted || values.or_zero({kStartUptime, kEndUptime}) != 0)) {
    if (last) end = time_at_uptime(values, static_cast<uint32_t>(*last));
    if (first && last) duration = static_cast<int32_t>(*last - *first) * kMillisecond;
    if (first && !last && !start) start = time_at_uptime(values, static_cast<uint32_t>(*first));
  }
  if (!end && start && duration) end = *start + std::min(*duration, kLongestFlowNs);
  if (const uint64_t ms = end ? 0 : values.or_zero({kObservedMilliseconds}))
    end = in_ns(ms, kMillisecond);
  if (const uint64_t s = end ? 0 : values.or_zero({kObservedSeconds})) end = in_ns(s, kSecond);

  const int64_t end_ns = std::clamp<int64_t>(end.value_or(export_ns_), 0, kLatestFlowNs);
  const int64_t length = start ? end_ns - *start : duration.value_or(kUndatedFlowNs);
  return {end_ns - std::clamp<int64_t>(length, 0, std::min(end_ns, kLongestFlowNs)), end_ns};
}

void RecordInterpreter::read_flows(const Values& values, ExportRecord& record) {
  FlowRecord flow;
  const auto protocol = values.number({kProtocol});
  const bool has_addresses = values.read_addresses(flow.packet);
  if (!has_addresses || !protocol) {
    record.unusable = has_addresses ? "no protocol" : "no addresses";
    return;
  }
  flow.packet.protocol = static_cast<uint8_t>(*protocol);
  values.read_transport(flow.packet);
  const Span span = span_of(values);
  flow.start_ns = span.start_ns;
  flow.end_ns = span.end_ns;
  const auto rate = rate_for(values, record.template_id);
  flow.sampling_rate = rate.value_or(1);
  flow.sampled = rate ? *rate > 1 : values.or_zero({kSamplerId, kSelectorId}) != 0;

  const auto add = [&](FlowRecord one_way, uint64_t packets, uint64_t bytes) {
    if (packets == 0) return;
    one_way.packets = std::min(packets, kMostPackets);
    one_way.bytes = bytes;
    derive_packet(one_way);
    record.flows.push_back(one_way);
  };
  // A total repeats what earlier records said, so it counts only where there is nothing else.
  const auto packets = values.number({kPackets, kInitiatorPackets});
  add(flow, packets ? *packets : values.or_zero({kPostPackets, kTotalPackets}),
      values.or_zero({kOctets, kInitiatorOctets, kPostOctets, kTotalOctets}));

  Packet& p = flow.packet;
  std::swap(p.source, p.destination);
  std::swap(p.source_port, p.destination_port);
  p.tcp_flags = static_cast<uint8_t>(values.or_zero({kTcpFlags}, kReverseEnterprise));
  const auto icmp = values.number({kIcmpV4, kIcmpV6}, kReverseEnterprise);
  p.lacks = icmp ? 0 : lacks::kIcmpType;
  p.type = static_cast<uint8_t>(icmp.value_or(0) >> 8);
  p.code = static_cast<uint8_t>(icmp.value_or(0));
  add(flow,
      values.number({kPackets, kTotalPackets}, kReverseEnterprise)
          .value_or(values.or_zero({kResponderPackets})),
      values.number({kOctets, kTotalOctets}, kReverseEnterprise)
          .value_or(values.or_zero({kResponderOctets})));
  if (record.flows.empty()) record.unusable = "no packet count";
}

void RecordInterpreter::interpret(ExportRecord& record) {
  std::span<const ExportField> fields = record.fields;
  // NetFlow v9's scopes come first, and their numbers are not those of elements.
  while (protocol_ == ExportProtocol::kNetflow9 && !fields.empty() && fields.front().is_scope) {
    fields = fields.subspan(1);
  }
  const Values values(fields);
  if (record.kind == RecordKind::kOptions) return learn(values, record);

  const ExportField* frame = values.find(kFrameSection, FieldType::kBytes);
  const ExportField* section =
      frame != nullptr ? frame : values.find(kIpSection, FieldType::kBytes);
  if (section != nullptr && values.or_zero({kPackets}) <= 1) {
    record.kind = RecordKind::kSample;
    const uint64_t size = values.number({kFrameSize, kOctets}).value_or(section->value.size());
    record.sample = Frame{section->value, export_ns_, static_cast<uint32_t>(size),
                          frame != nullptr ? LinkType::kEthernet : LinkType::kRaw,
                          rate_for(values, record.template_id).value_or(1)};
  } else {
    read_flows(values, record);
  }
}

}  // namespace ganglion::nic
