#include <cstdio>
#include <memory>

#include "base/text.h"
#include "cli/judge_options.h"
#include "cli/report/report.h"

namespace ganglion::cli {
namespace {

struct Options {
  std::string capture;
  std::vector<std::string> protect;
  std::string notes;
  bool json = false;
  JudgeOptions judge;
};

Result<std::vector<nic::Prefix>> protected_prefixes(const Options& options) {
  std::vector<nic::Prefix> prefixes;
  for (const std::string& text : options.protect) {
    const auto prefix = nic::Prefix::parse(text);
    GANGLION_TRY(prefix.status().within("--protect"));
    prefixes.push_back(*prefix);
  }
  return prefixes;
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

Status analyze(const Options& options) {
  GANGLION_ASSIGN(auto prefixes, protected_prefixes(options));
  std::vector<agent::Note> notes;
  if (!options.notes.empty()) {
    GANGLION_ASSIGN(notes, agent::load_notes(options.notes));
  }

  Report report;
  agent::Perception perception(std::move(prefixes));
  GANGLION_ASSIGN(const std::string cut, agent::observe_capture(options.capture, perception));
  if (!cut.empty()) report.warnings.push_back(printable(cut));
  const std::vector<agent::Incident> incidents = perception.finish();
  report.counters = perception.counters();
  add_warnings(notes, report);

  // A quiet capture needs no download, but a model that was named is always checked.
  std::unique_ptr<agent::ModelJudge> model;
  if (!incidents.empty() || !options.judge.model.empty() || !options.judge.recipe.empty()) {
    GANGLION_ASSIGN(model, options.judge.load(report.warnings));
  }
  GANGLION_ASSIGN(report.findings, agent::analyse(incidents, notes, model.get()));

  for (const std::string& warning : report.warnings)
    fmt::print(stderr, "ganglion: warning: {}\n", warning);
  std::fputs((options.json ? as_json(report) : as_text(report)).c_str(), stdout);
  return {};
}

const Registration kAnalyze([] {
  const auto options = std::make_shared<Options>();
  Command command{
      "analyze",
      "Find the incidents in a capture, and decide what to do about each",
      {{"CAPTURE", "A pcap or pcapng file, plain or gzip; - is standard input", &options->capture,
        true},
       {"--protect", "A prefix to protect; repeat for more. The default is every address",
        &options->protect},
       {"--notes", "A file of site notes, one a line", &options->notes},
       {"--json", "Print one JSON object", &options->json}},
      [options] { return analyze(*options); }};
  options->judge.declare(command.options);
  return command;
});

}  // namespace
}  // namespace ganglion::cli
