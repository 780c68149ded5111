#include <memory>

#include "agent/synthetic/scenario.h"
#include "base/atomic_file.h"
#include "base/text.h"
#include "cli/demo/live_demo.h"
#include "cli/judge_options.h"
#include "cli/report/report.h"

namespace ganglion::cli::demo_command {
namespace {

struct Options {
  std::string kind = "udp_amplification";
  int64_t seed = 1;
  std::string save;
  bool live = false;
  JudgeOptions judge;
};

Result<agent::Diagnosis> kind_named(const std::string& name) {
  std::vector<std::string> names;
  for (size_t index = 0; index < agent::kDiagnosisCount; ++index) {
    const auto kind = static_cast<agent::Diagnosis>(index);
    if (names.emplace_back(words(kind).name) == name) return kind;
  }
  return invalid("--kind: '{}' is not one of {}", name, joined(names, ", "));
}

Status save(const nic::FrameStore& traffic, const std::string& path) {
  const std::string pcap = traffic.to_pcap();
  GANGLION_ASSIGN(AtomicFile file, AtomicFile::create(path));
  GANGLION_TRY(file.write({reinterpret_cast<const uint8_t*>(pcap.data()), pcap.size()}));
  return file.commit();
}

Status demo(const Options& options) {
  if (options.live && (options.kind != Options().kind || options.seed != Options().seed))
    return invalid("--live has attacks of its own, and takes no --kind or --seed");
  if (options.live) return live_demo(options.judge);
  GANGLION_ASSIGN(const agent::Diagnosis kind, kind_named(options.kind));
  Report report;
  GANGLION_ASSIGN(const auto model, options.judge.load_and_warn());

  const nic::FrameStore traffic =
      agent::generate_scenario({kind, static_cast<uint64_t>(options.seed)}).merged();
  if (!options.save.empty()) GANGLION_TRY(save(traffic, options.save));
  agent::Perception perception;
  perception.observe(traffic.frames());
  const std::vector<agent::Incident> incidents = perception.finish();
  report.counters = perception.counters();
  GANGLION_ASSIGN(report.findings, agent::analyse(incidents, {}, model.get()));
  fmt::print("== A synthetic event over a server's everyday traffic\n\n{}", as_text(report));
  if (incidents.empty()) return {};

  const agent::Finding& finding = report.findings.front();
  GANGLION_ASSIGN(const auto notes,
                  agent::parse_notes(fmt::format(
                      "We are running a drill against {} today, so that {} is expected.",
                      finding.evidence.target.to_string(),
                      subjects_of(finding.decision.diagnosis, finding.evidence).front())));
  GANGLION_ASSIGN(report.findings, agent::analyse(incidents, notes, model.get()));
  fmt::print("\n== The same traffic, with a note from the operator\n\n{}", as_text(report));
  return {};
}

const Registration kDemo([] {
  const auto options = std::make_shared<Options>();
  Command command{"demo",
                  "Analyse a generated attack over benign traffic, without and with a site note",
                  {{"--kind", "The kind of incident to generate", &options->kind},
                   {"--seed", "Which variant of it", &options->seed},
                   {"--save", "Also write the traffic to this pcap file", &options->save},
                   {.names = "--live",
                    .help = "Instead, show the live agent at work in a private network",
                    .target = &options->live,
                    .excludes = "--save"}},
                  [options] { return demo(*options); }};
  options->judge.declare(command.options);
  return command;
});

}  // namespace
}  // namespace ganglion::cli::demo_command
