#include <unistd.h>

#include <cstdio>
#include <memory>

#include "base/text.h"
#include "cli/export_options.h"
#include "cli/judge_options.h"
#include "cli/report/html_report.h"

namespace ganglion::cli::analyze_command {
namespace {

struct Options {
  std::string capture;
  std::vector<std::string> protect;
  std::string notes;
  bool json = false;
  std::string html;
  std::string input = "auto";
  ExportOptions exports;
  JudgeOptions judge;
};

Result<agent::SurveyOptions> survey_options(const Options& options) {
  agent::SurveyOptions survey;
  GANGLION_ASSIGN(survey.protect, parse_prefixes(options.protect, "--protect"));
  GANGLION_ASSIGN(survey.decoder, options.exports.decoder());
  const ExportOptions& exports = options.exports;
  if (options.input == "exports") {
    survey.input = agent::CaptureInput::kExports;
  } else if (options.input == "packets") {
    survey.input = agent::CaptureInput::kPackets;
    if (!exports.exporters.empty() || !exports.sampling_rates.empty() ||
        !exports.templates.empty()) {
      return invalid("--input packets reads no exports, so the options for them do not apply");
    }
  } else if (options.input != "auto") {
    return invalid("--input: '{}' is not auto, packets or exports", options.input);
  }
  if (!exports.templates.empty()) {
    if (access(exports.templates.c_str(), R_OK) != 0)
      return errno_failure("cannot open " + exports.templates);
    GANGLION_ASSIGN(survey.templates, nic::ExporterTable::load(exports.templates));
  }
  return survey;
}

void add_export_warnings(const Options& options, Report& report) {
  const agent::ExportSummary& exports = report.exports;
  const auto warn_if = [&](uint64_t count, std::string_view what) {
    if (count > 0) report.warnings.push_back(fmt::format("{}: {}", what, with_commas(count)));
  };
  std::string senders = exports.exporters.empty() ? "" : exports.exporters.front().to_string();
  if (exports.exporters.size() > 1) senders += " and others";
  if (!exports.analysed) {
    if (exports.whole_datagrams == 0 && 2 * exports.counters.datagrams > report.counters.packets) {
      report.warnings.emplace_back(
          "the capture seems to hold cut or damaged exports; --input exports reads what is left");
    }
    return warn_if(
        exports.whole_datagrams,
        fmt::format("to analyse the traffic that exports describe, name their sender with "
                    "--exporter; datagrams from {} taken as plain UDP",
                    senders));
  }
  if (exports.whole_datagrams == 0) {
    report.warnings.emplace_back("the capture holds no whole export from an allowed exporter");
  } else if (options.input == "auto" && options.exports.exporters.empty()) {
    report.warnings.push_back(
        fmt::format("this was read as a capture of exports from {}; exports can be forged, so name "
                    "yours with --exporter",
                    senders));
  }
  if (exports.resembled_flood) {
    report.warnings.emplace_back(
        "the exports themselves came as fast as a flood; --input packets judges them as one");
  }
  const nic::DecoderCounters& counters = exports.counters;
  uint64_t lost = 0;
  for (const auto fault : {nic::ExportFault::kUnknownVersion, nic::ExportFault::kCutShort,
                           nic::ExportFault::kMalformed, nic::ExportFault::kBadTemplate,
                           nic::ExportFault::kNoTemplate}) {
    lost += counters.faults[static_cast<size_t>(fault)];
  }
  warn_if(lost, "parts of exports that could not be decoded (`ganglion flows` says why)");
  warn_if(counters.unusable,
          "records left out for lack of addresses, a protocol or a packet count");
  warn_if(counters.rate_unknown,
          "sampled records with no known rate, counted as 1:1 (see --sampling-rate)");
}

void add_warnings(const std::vector<agent::Note>& notes, Report& report) {
  const agent::PerceptionCounters& counters = report.counters;
  if (counters.packets > 0 && counters.outcomes[0] == 0) {
    report.warnings.emplace_back("the capture holds no IP or ARP packet that could be parsed");
  }
  if (counters.alarms_refused + counters.incidents_dropped > 0) {
    report.warnings.emplace_back(
        "there were more incidents than the tables hold, so some are missing");
  }
  for (const agent::Note& note : notes) {
    if (!note.mentions.empty() || note.host_name.empty()) continue;
    report.warnings.push_back(fmt::format(
        "the note on line {} names '{}' but no address, so the operator is asked where it matters",
        note.line, note.host_name));
  }
}

std::vector<ReportedFault> decide_faults(std::vector<agent::CapturedFault> faults,
                                         std::span<const agent::Note> notes, agent::Judge* model) {
  std::vector<ReportedFault> decided;
  for (agent::CapturedFault& fault : faults) {
    agent::FaultRuling decision = rule_on(fault.finding, {}, notes, {}, model, fault.start_unix_ns);
    if (fault.finding.fault == agent::Fault::kNone) continue;
    decided.push_back({std::move(fault), std::move(decision)});
  }
  return decided;
}

Status analyze(const Options& options) {
  GANGLION_ASSIGN(auto how, survey_options(options));
  std::vector<agent::Note> notes;
  if (!options.notes.empty()) {
    GANGLION_ASSIGN(notes, agent::load_notes(options.notes));
  }

  // A path that cannot be written is told before a long capture is read.
  std::optional<AtomicFile> html_file;
  if (options.html == "-" && options.json) {
    return invalid("--html - and --json cannot both have standard output");
  }
  if (!options.html.empty() && options.html != "-") {
    GANGLION_ASSIGN(AtomicFile created,
                    create_html_file(options.html, {options.capture, options.notes}));
    html_file.emplace(std::move(created));
  }
  serve::dashboard::CaptureProfile traffic;
  if (!options.html.empty()) how.on_frames = [&](auto frames) { traffic.observe(frames); };

  Report report;
  GANGLION_ASSIGN(const agent::Survey survey,
                  agent::survey_capture(options.capture, std::move(how)));
  if (!survey.cut.empty()) report.warnings.push_back(printable(survey.cut));
  const std::vector<agent::Incident>& incidents = survey.incidents;
  report.counters = survey.counters;
  report.exports = survey.exports;
  add_export_warnings(options, report);
  add_warnings(notes, report);

  // A quiet capture needs no download, but a model that was named is always checked.
  std::unique_ptr<agent::ModelJudge> model;
  if (!incidents.empty() || (!survey.faults.faults.empty() && !notes.empty()) ||
      !options.judge.model.empty() || !options.judge.recipe.empty()) {
    GANGLION_ASSIGN(model, options.judge.load(report.warnings));
  }
  GANGLION_ASSIGN(report.findings, agent::analyse(incidents, notes, model.get()));
  report.faults = decide_faults(survey.faults.faults, notes, model.get());
  report.fault_observations_dropped = survey.faults.left_out;

  for (const std::string& warning : report.warnings)
    fmt::print(stderr, "ganglion: warning: {}\n", warning);
  const std::string html = options.html.empty() ? "" : as_html(report, options.capture, traffic);
  const std::string shown = options.html == "-" ? html
                            : options.json      ? as_json(report)
                                                : as_text(report);
  std::fputs(shown.c_str(), stdout);
  if (!html_file) return {};
  GANGLION_TRY(html_file->write({reinterpret_cast<const uint8_t*>(html.data()), html.size()}));
  return html_file->commit();
}

const Registration kAnalyze([] {
  const auto options = std::make_shared<Options>();
  Command command{
      "analyze",
      "Find the attacks and faults in a capture, and decide what to do about each",
      {{"CAPTURE", "A pcap or pcapng file, plain or gzip; - is standard input", &options->capture,
        true},
       {"--protect", "A prefix to protect; repeat for more. The default is every address",
        &options->protect},
       {"--notes", "A file of site notes, one a line", &options->notes},
       {"--input", "packets, exports (the traffic that sFlow, NetFlow or IPFIX describes), or auto",
        &options->input},
       {"--json", "Print one JSON object", &options->json},
       {"--html", "Write the report as one web page to this file too; - prints it instead",
        &options->html}},
      [options] { return analyze(*options); }};
  options->exports.declare(command.options, "A file of templates from `collect`; it is only read");
  options->judge.declare(command.options);
  return command;
});

}  // namespace
}  // namespace ganglion::cli::analyze_command
