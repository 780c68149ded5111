#include <ctime>

#include "agent/reason/explain.h"
#include "base/text.h"
#include "cli/report/export_report.h"
#include "cli/report/port_report.h"
#include "cli/report/report.h"
#include "cli/report/sections.h"
#include "rules/tcpdump_filter.h"

namespace ganglion::cli {
namespace {

using agent::Finding;

std::string describe_decider(const agent::Decision& decision) {
  std::string choice =
      fmt::format("{}, by the {}", name(decision.choice), name(decision.decided_by));
  if (!decision.confidence) return choice;
  return fmt::format("{} ({}confidence {:.2f}{}; {:.0f} ms)", choice,
                     decision.deferred ? "the model deferred at " : "", *decision.confidence,
                     decision.deferred ? fmt::format(" in {}", name(decision.leaning)) : "",
                     decision.milliseconds);
}

// Filters are never wrapped, so that they can be pasted into tcpdump.
std::vector<std::string> describe_rules(const agent::Candidate& candidate) {
  std::vector<std::string> lines;
  for (const rules::Rule& rule : candidate.rules) {
    const bool limits = rule.action == rules::Action::kRateLimit;
    lines.push_back(fmt::format("{}{}: {}", name(rule.action),
                                limits ? fmt::format(" to {} pps", rule.packets_per_second) : "",
                                tcpdump_filter(rule.match)));
  }
  return lines;
}

std::vector<std::string> describe_twin(const Finding& finding) {
  std::vector<std::string> lines;
  for (const agent::Candidate& candidate : finding.plan.candidates) {
    if (candidate.rules.empty()) continue;
    lines.push_back(fmt::format("{} {}{}", name(candidate.choice),
                                describe_effect(candidate.effect),
                                candidate.effect.locks_out ? "; locks real clients out" : ""));
  }
  if (!lines.empty() && finding.plan.candidates.front().effect.normal_removed) {
    lines.push_back(fmt::format("judged on {} good packets",
                                with_commas(static_cast<uint64_t>(finding.good_packets))));
  }
  return lines;
}

// What an estimate rests on; empty for whole packets.
std::string describe_basis(const agent::Evidence& evidence) {
  if (evidence.basis == agent::Basis::kPackets) return {};
  if (evidence.basis == agent::Basis::kFlowRecords) return "flow records, so rates are estimates";
  return fmt::format("{} of 1 packet in {}, so counts are estimates and sources too few",
                     evidence.basis == agent::Basis::kSamples ? "samples" : "flow records",
                     evidence.sampling_rate > 1 ? with_commas(evidence.sampling_rate) : "N");
}

void add_finding(std::string& out, const Finding& finding) {
  const agent::Decision& decision = finding.decision;
  out += fmt::format("\n{} {} {}, from {}\n", words(decision.diagnosis).title,
                     finding.is_benign() ? "to" : "against", finding.evidence.target.to_string(),
                     utc_time(finding.evidence.start_unix_ns));
  add_section(out, "Evidence", describe_evidence(finding.evidence));
  if (const std::string basis = describe_basis(finding.evidence); !basis.empty()) {
    add_section(out, "Seen in", {basis});
  }
  if (!finding.is_benign()) add_section(out, "Twin", describe_twin(finding));
  add_section(out, "Decision", {describe_decider(decision)});
  add_section(out, "Rules", describe_rules(finding.chosen()));
  if (decision.choice == agent::Choice::kAskOperator) {
    add_section(out, "Not done", describe_rules(finding.plan.candidates.front()));
  }
  for (const agent::Note* note : decision.notes) {
    add_section(out, "Note", wrapped(fmt::format("line {}: \"{}\"", note->line, note->text)));
  }
  add_section(out, "Why", wrapped(explain(finding.evidence, finding.plan, decision)));
}

void add_fault(std::string& out, const ReportedFault& fault) {
  const agent::FaultFinding& finding = fault.seen.finding;
  out += fmt::format("\n{}, from {}\n", finding.title(), utc_time(fault.seen.start_unix_ns));
  std::vector<std::string> lines;
  for (const std::string& evidence : finding.evidence()) {
    for (std::string& line : wrapped(evidence)) lines.push_back(std::move(line));
  }
  add_section(out, "Evidence", lines);
  add_section(
      out, "Causes",
      wrapped(fmt::format("{}; by the {}", finding.ranking(), name(fault.decision.decided_by))));
  for (const agent::Note* note : fault.decision.notes) {
    add_section(out, "Note", wrapped(fmt::format("line {}: \"{}\"", note->line, note->text)));
  }
  const bool is_expected = fault.decision.handling == agent::Handling::kQuiet;
  add_section(out, "Advice", wrapped(is_expected ? fault.decision.explanation : finding.advice()));
}

}  // namespace

std::string utc_time(int64_t unix_ns) {
  const time_t seconds = unix_ns / nic::kSecond;
  std::tm parts{};
  gmtime_r(&seconds, &parts);
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%FT%TZ", &parts)};
}

std::string as_text(const Report& report) {
  std::vector<std::string> skipped;
  for (size_t index = 1; index < nic::kParseOutcomeCount; ++index) {
    if (const uint64_t count = report.counters.outcomes[index]) {
      skipped.push_back(
          fmt::format("{} {}", with_commas(count), name(static_cast<nic::ParseOutcome>(index))));
    }
  }
  const auto incidents = std::count_if(report.findings.begin(), report.findings.end(),
                                       [](const Finding& finding) { return !finding.is_benign(); });
  std::string out =
      fmt::format("{} packet{}{}; {} incident{}", with_commas(report.counters.packets),
                  report.counters.packets == 1 ? "" : "s",
                  skipped.empty() ? "" : " (not parsed: " + joined(skipped, ", ") + ")", incidents,
                  incidents == 1 ? "" : "s");
  const auto faults = report.faults ? std::span(*report.faults) : std::span<const ReportedFault>();
  if (!faults.empty())
    out += fmt::format(", {} fault{}", faults.size(), faults.size() == 1 ? "" : "s");
  out += "\n";
  if (report.exports.analysed) out += describe_counters(report.exports.counters) + "\n";
  for (const Finding& finding : report.findings) add_finding(out, finding);
  for (const ReportedFault& fault : faults) add_fault(out, fault);
  for (const agent::Congestion& congestion : report.congestion) {
    out += fmt::format("\nCongestion, from {}\n", utc_time(congestion.start_unix_ns));
    add_section(out, "Evidence", wrapped(describe_congestion(congestion)));
  }
  for (const nic::Port* port : report.ports) out += "\n" + as_text(*port);
  return out;
}

}  // namespace ganglion::cli
