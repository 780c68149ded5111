#include "agent/reason/explain.h"
#include "base/text.h"
#include "cli/report/export_report.h"
#include "cli/report/json.h"
#include "cli/report/port_report.h"
#include "cli/report/report.h"
#include "rules/tcpdump_filter.h"

namespace ganglion::cli {
namespace {

Json rules_of(const agent::Candidate& candidate) {
  Json list = Json::array();
  for (const rules::Rule& rule : candidate.rules) {
    list.push_back({{"action", name(rule.action)}, {"filter", tcpdump_filter(rule.match)}});
    if (rule.action == rules::Action::kRateLimit) list.back()["pps"] = rule.packets_per_second;
  }
  return list;
}

Json effect_of(const agent::Effect& effect) {
  return {{"attack_removed", rounded(effect.attack_removed)},
          {"normal_removed", rounded(effect.normal_removed)},
          {"locks_out_clients", effect.locks_out}};
}

Json ports_of(const agent::PortUse& ports) {
  if (ports.distinct == 0) return nullptr;
  return {
      {"top", ports.top}, {"top_share", rounded(ports.top_share)}, {"distinct", ports.distinct}};
}

Json congestion_of(const std::vector<agent::Congestion>& events) {
  Json list = Json::array();
  for (const agent::Congestion& event : events) {
    list.push_back({{"queue", printable(event.queue)},
                    {"start", utc_time(event.start_unix_ns)},
                    {"seconds", rounded(event.seconds())},
                    {"passed", event.passed},
                    {"drops", event.drops},
                    {"peak_backlog_packets", event.peak_backlog_packets},
                    {"peak_backlog_bytes", event.peak_backlog_bytes},
                    {"peak_delay_seconds", rounded(event.peak_delay_seconds)}});
  }
  return list;
}

Json evidence_of(const agent::Evidence& e) {
  Json vectors = Json::array();
  for (const agent::Part& part : e.parts) {
    vectors.push_back({{"vector", traits(part.vector).name}, {"share", rounded(part.share)}});
    if (part.reflector_port != 0) vectors.back()["source_port"] = part.reflector_port;
  }
  Json sources = Json::array();
  for (const auto& [address, share] : e.top_sources) {
    sources.push_back({{"address", address.to_string()}, {"share", rounded(share)}});
  }
  Json json{{"start", utc_time(e.start_unix_ns)},
            {"seconds", rounded(e.seconds)},
            {"packets", std::llround(e.packets)},
            {"peak_pps", rounded(e.peak_packets_per_second)},
            {"baseline_pps", rounded(e.baseline_packets_per_second)},
            {"mean_packet_bytes", std::llround(e.mean_wire_bytes)},
            {"vectors", vectors},
            {"sources", std::llround(e.sources)},
            {"top_sources", sources},
            {"hosts", e.hosts},
            {"source_ports", ports_of(e.source_port)},
            {"destination_ports", ports_of(e.destination_port)},
            {"summary", describe_evidence(e)}};
  if (e.basis != agent::Basis::kPackets) {
    json["basis"] = name(e.basis);
    json["sampling_rate"] = e.sampling_rate;
  }
  if (!e.congestion.empty()) json["congestion"] = congestion_of(e.congestion);
  return json;
}

Json notes_of(const std::vector<const agent::Note*>& notes) {
  Json list = Json::array();
  for (const agent::Note* note : notes)
    list.push_back({{"line", note->line}, {"text", note->text}});
  return list;
}

Json incident_of(const agent::Finding& finding) {
  const agent::Decision& decision = finding.decision;
  Json candidates = Json::array();
  for (const agent::Candidate& candidate : finding.plan.candidates) {
    candidates.push_back({{"action", name(candidate.choice)},
                          {"effect", effect_of(candidate.effect)},
                          {"would_install", rules_of(candidate)}});
  }
  return {{"kind", words(decision.diagnosis).name},
          {"target", finding.evidence.target.to_string()},
          {"traffic", subjects_of(decision.diagnosis, finding.evidence)},
          {"action", name(decision.choice)},
          {"decided_by", name(decision.decided_by)},
          {"confidence", rounded(decision.confidence)},
          {"deferred", decision.deferred},
          {"leaning", name(decision.leaning)},
          {"decision_ms", std::llround(decision.milliseconds)},
          {"explanation", explain(finding.evidence, finding.plan, decision)},
          {"rules", rules_of(finding.chosen())},
          {"effect", effect_of(finding.chosen().effect)},
          {"notes", notes_of(decision.notes)},
          {"evidence", evidence_of(finding.evidence)},
          {"candidates", candidates}};
}

Json fault_of(const ReportedFault& fault) {
  const agent::FaultFinding& finding = fault.seen.finding;
  const agent::FaultRuling& decision = fault.decision;
  Json causes = Json::array();
  for (const agent::FaultFinding::Cause& cause : finding.causes()) {
    causes.push_back({{"kind", words(cause.fault).name},
                      {"share", rounded(cause.share)},
                      {"for", cause.supported_by},
                      {"against", cause.opposed_by}});
  }
  return {{"kind", words(finding.fault).name},
          {"target", finding.target()},
          {"port", finding.port() == 0 ? Json() : Json(finding.port())},
          {"start", utc_time(fault.seen.start_unix_ns)},
          {"end", utc_time(fault.seen.end_unix_ns)},
          {"expected", decision.handling == agent::Handling::kQuiet},
          {"decided_by", name(decision.decided_by)},
          {"confidence", rounded(decision.confidence)},
          {"decision_ms", std::llround(decision.milliseconds)},
          {"explanation", explanation_of(finding, decision)},
          {"advice", finding.advice()},
          {"notes", notes_of(decision.notes)},
          {"symptoms", finding.suspect.signs.symptoms.names()},
          {"evidence", finding.evidence()},
          {"causes", causes}};
}

}  // namespace

std::string as_json(const Report& report) {
  const agent::PerceptionCounters& counters = report.counters;
  Json json{
      {"packets", counters.packets}, {"incidents", Json::array()}, {"dismissed", Json::array()}};
  for (const agent::Finding& finding : report.findings) {
    json[finding.is_benign() ? "dismissed" : "incidents"].push_back(incident_of(finding));
  }
  if (report.faults) {
    json["faults"] = Json::array();
    for (const ReportedFault& fault : *report.faults) json["faults"].push_back(fault_of(fault));
  }
  json["warnings"] = report.warnings;
  for (size_t index = 1; index < nic::kParseOutcomeCount; ++index) {
    json["not_parsed"][std::string(name(static_cast<nic::ParseOutcome>(index)))] =
        counters.outcomes[index];
  }
  json["counters"] = {{"clock_jumps", counters.clock_jumps},
                      {"flow_evictions", counters.flow_evictions},
                      {"meter_evictions", counters.meter_evictions},
                      {"alarms_refused", counters.alarms_refused},
                      {"incidents_dropped", counters.incidents_dropped}};
  if (report.faults)
    json["counters"]["fault_observations_dropped"] = report.fault_observations_dropped;
  if (const agent::ExportSummary& exports = report.exports; exports.analysed) {
    json["exports"] = Json::parse(counters_json(exports.counters).str());
    json["exports"]["unparsed_samples"] = exports.unparsed_samples;
    json["exports"]["late_flows"] = exports.late_flows;
  }
  if (!report.ports.empty()) json["congestion"] = congestion_of(report.congestion);
  for (const nic::Port* port : report.ports) json["ports"].push_back(Json::parse(as_json(*port)));
  return json.dump(2) + "\n";
}

}  // namespace ganglion::cli
