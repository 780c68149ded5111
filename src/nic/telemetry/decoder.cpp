#include "nic/telemetry/decoder.h"

#include <algorithm>
#include <charconv>

#include "base/text.h"
#include "nic/telemetry/netflow.h"
#include "nic/telemetry/sflow.h"

namespace ganglion::nic {

Result<RateOverride> RateOverride::parse(std::string_view text) {
  RateOverride result;
  if (const size_t equals = text.find('='); equals != std::string_view::npos) {
    GANGLION_ASSIGN(result.exporters, Prefix::parse(text.substr(0, equals)));
    text.remove_prefix(equals + 1);
  }
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), result.rate);
  if (error != std::errc() || end != text.data() + text.size() || result.rate == 0 ||
      result.rate > kMaxSamplingRate) {
    return invalid("'{}' is not a whole number from 1 to {}", text, with_commas(kMaxSamplingRate));
  }
  return result;
}

ExportProtocol export_protocol_of(Bytes bytes) {
  if (bytes.size() < 4) return ExportProtocol::kUnknown;
  if (load_be32(bytes.data()) == 5) return ExportProtocol::kSflow5;
  switch (load_be16(bytes.data())) {
    case 5:
      return ExportProtocol::kNetflow5;
    case 9:
      return ExportProtocol::kNetflow9;
    case 10:
      return ExportProtocol::kIpfix;
    default:
      return ExportProtocol::kUnknown;
  }
}

size_t export_message_size(Bytes bytes) {
  const ExportProtocol protocol = export_protocol_of(bytes);
  if (protocol == ExportProtocol::kUnknown) return 0;
  return protocol == ExportProtocol::kSflow5 ? sflow_message_size(bytes)
                                             : netflow_message_size(bytes, protocol);
}

bool ExportDecoder::allows(Address exporter) const {
  return options_.allowed.empty() ||
         std::any_of(options_.allowed.begin(), options_.allowed.end(),
                     [&](const Prefix& prefix) { return prefix.contains(exporter); });
}

void ExportDecoder::apply_override() {
  const auto bits = [](const RateOverride& r) { return r.exporters ? r.exporters->bits() : -1; };
  const RateOverride* best = nullptr;
  for (const RateOverride& rate : options_.rates) {
    if (rate.exporters && !rate.exporters->contains(message_.datagram.exporter)) continue;
    if (best == nullptr || bits(rate) >= bits(*best)) best = &rate;
  }
  if (best == nullptr) return;
  for (ExportRecord& record : message_.records) {
    if (record.sample) record.sample->weight = best->rate;
    for (FlowRecord& flow : record.flows) {
      flow.sampling_rate = best->rate;
      flow.sampled = best->rate > 1 || record.kind == RecordKind::kSample;
    }
  }
}

void ExportDecoder::follow_arrival(int64_t export_ns) {
  constexpr int64_t kTolerance = 2 * kSecond;
  const int64_t now = message_.datagram.time_ns;
  const int64_t skew = std::abs(now - export_ns) > kTolerance ? now - export_ns : 0;
  for (ExportRecord& record : message_.records) {
    for (FlowRecord& flow : record.flows) {
      const int64_t duration = flow.end_ns - flow.start_ns;
      flow.end_ns = std::clamp<int64_t>(flow.end_ns + skew, 0, now + kTolerance);
      flow.start_ns = std::max<int64_t>(flow.end_ns - duration, 0);
    }
  }
}

void ExportDecoder::count() {
  ++counters_.datagrams;
  counters_.templates += message_.templates;
  for (const ExportRecord& record : message_.records) {
    ++counters_.records[static_cast<size_t>(record.kind)];
    counters_.unusable += record.unusable.empty() ? 0 : 1;
    if (record.kind != RecordKind::kFlow || record.flows.empty()) continue;
    counters_.rate_unknown += record.flows[0].sampled && record.flows[0].sampling_rate == 1 ? 1 : 0;
  }
  for (const ExportProblem& problem : message_.problems) {
    ++counters_.faults[static_cast<size_t>(problem.cause)];
  }
}

const Export& ExportDecoder::decode(const ExportDatagram& datagram) {
  message_ = {datagram, export_protocol_of(datagram.bytes)};
  if (!allows(datagram.exporter)) {
    message_.report(ExportFault::kNotAllowed, "the sender is not an allowed exporter");
  } else if (datagram.bytes.size() < 4) {
    message_.report(ExportFault::kCutShort, "{} bytes are too few for a header",
                    datagram.bytes.size());
  } else if (message_.protocol == ExportProtocol::kUnknown) {
    message_.report(ExportFault::kUnknownVersion,
                    "{:08x} does not start sFlow 5, NetFlow 5 or 9, or IPFIX",
                    load_be32(datagram.bytes.data()));
  } else if (message_.protocol == ExportProtocol::kSflow5) {
    decode_sflow(message_);
  } else {
    const int64_t export_ns = decode_netflow(message_, table_);
    if (options_.follow_arrival_clock) follow_arrival(export_ns);
    // Samples are not put in order later, so all exporters' must be on one clock.
    for (ExportRecord& record : message_.records) {
      if (record.sample && datagram.time_ns != 0) record.sample->time_ns = datagram.time_ns;
    }
  }
  if (datagram.is_cut && message_.problems.empty()) {
    message_.report(ExportFault::kCutShort, "only {} bytes of the datagram are there",
                    datagram.bytes.size());
  }
  apply_override();
  count();
  return message_;
}

DecoderCounters ExportDecoder::counters() const {
  DecoderCounters counters = counters_;
  counters.evictions = table_.evictions();
  return counters;
}

}  // namespace ganglion::nic
