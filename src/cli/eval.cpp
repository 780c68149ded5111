#include <sys/resource.h>
#include <unistd.h>

#include <memory>

#include "agent/evaluate/job_trials.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/judge_options.h"
#include "cli/report/eval_report.h"

namespace ganglion::cli::eval_command {
namespace {

using Dealer = std::function<Result<agent::Examination>()>;

struct Options {
  std::string job = "attacks";
  std::string split = "validation";
  std::string labelled_notes;
  int64_t count = 1500;
  int64_t seed = 1;
  bool misses = false;
  bool json = false;
  JudgeOptions judge;
};

Result<std::string> notes_for(const Options& options) {
  if (!options.labelled_notes.empty())
    return read_file(options.labelled_notes, agent::kMaxLabelledBytes);
  const auto text = agent::held_out_text(options.job, options.split);
  GANGLION_TRY(text.status().within("--split"));
  return std::string(*text);
}

// Perception and planning are done once, whoever decides.
Result<agent::Examination> examination_of(agent::Trial trial) {
  auto notes = agent::parse_notes(trial.notes);
  GANGLION_TRY(notes.status().within(fmt::format("the note \"{}\"", printable(trial.note))));
  agent::Perception perception;
  perception.observe(trial.capture.frames());
  std::vector<agent::Incident> incidents = perception.finish();
  std::vector<agent::Finding> findings;
  findings.reserve(incidents.size());
  for (const agent::Incident& incident : incidents)
    findings.push_back({.evidence = incident.evidence, .plan = make_plan(incident)});
  return agent::Examination(
      [trial = std::move(trial), notes = *std::move(notes), incidents = std::move(incidents),
       findings = std::move(findings)](agent::Judge* judge) mutable -> Result<agent::Mark> {
        for (size_t index = 0; index < findings.size(); ++index) {
          GANGLION_ASSIGN(findings[index].decision,
                          decide(incidents[index], findings[index].plan, notes, judge));
        }
        return mark_of(trial, grade(trial.truth, findings));
      });
}

Result<Dealer> dealer_for(const Options& options, std::string_view text) {
  // The splits share no traffic either.
  const uint64_t salt = options.split == "final" ? 1ULL << 63 : 0;
  const uint64_t seed = static_cast<uint64_t>(options.seed) ^ salt;
  if (options.job == "congestion" || options.job == "faults") {
    const auto matter = options.job == "faults" ? agent::Matter::kFault : agent::Matter::kMove;
    GANGLION_ASSIGN(auto notes, agent::parse_job_notes(text, matter));
    return Dealer([dealer = agent::JobTrialDealer(std::move(notes), matter, seed)]() mutable {
      return dealer.next();
    });
  }
  GANGLION_ASSIGN(auto notes, agent::parse_labelled_notes(text));
  if (options.job == "episodes") {
    return Dealer([dealer = agent::EpisodeTrialDealer(std::move(notes), seed)]() mutable {
      return dealer.next();
    });
  }
  return Dealer([dealer = agent::TrialDealer(std::move(notes), seed)]() mutable {
    return examination_of(dealer.next());
  });
}

Status run_trial(size_t number, const Dealer& deal, agent::Judge* model, bool keep_misses,
                 Evaluation& evaluation) {
  const auto examination = deal();
  GANGLION_TRY(examination.status().within(fmt::format("case {}", number)));
  for (Evaluation::Column& column : evaluation.columns) {
    const bool is_first = &column == evaluation.columns.data();
    GANGLION_ASSIGN(const agent::Mark mark, (*examination)(is_first ? model : nullptr));
    column.card.add(mark);
    if (keep_misses && is_first && mark.is_miss())
      column.misses.push_back(describe_miss(number, mark));
  }
  return {};
}

Status evaluate(const Options& options) {
  const std::string& job = options.job;
  if (job != "attacks" && job != "congestion" && job != "faults" && job != "episodes") {
    return invalid("--job: '{}' is not one of attacks, congestion, faults, episodes",
                   printable(job));
  }
  const std::string& source =
      options.labelled_notes.empty() ? options.split : options.labelled_notes;
  GANGLION_ASSIGN(const std::string text, notes_for(options));
  const auto dealer = dealer_for(options, text);
  GANGLION_TRY(dealer.status().within(source));
  GANGLION_ASSIGN(const auto model, options.judge.load_and_warn());
  Evaluation evaluation{job, printable(source), options.seed};
  agent::Scorecard blank;
  // For attacks, the report lists every situation however few cases there are.
  for (size_t index = 0; job == "attacks" && index < agent::kCircumstanceCount; ++index)
    blank.actions_by_situation[std::string(name(static_cast<agent::Circumstance>(index)))];
  if (model) evaluation.columns.push_back({"model", blank});
  evaluation.columns.push_back({"heuristic", blank});

  const bool shows_progress = isatty(STDERR_FILENO) != 0;
  for (int64_t number = 1; number <= options.count; ++number) {
    GANGLION_TRY(run_trial(number, *dealer, model.get(), options.misses, evaluation));
    if (shows_progress)
      fmt::print(stderr, "case {} of {}{}", number, options.count,
                 number < options.count ? '\r' : '\n');
  }

  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  evaluation.peak_memory_bytes = 1024 * static_cast<double>(usage.ru_maxrss);
  fmt::print("{}", options.json ? as_json(evaluation) : as_text(evaluation));
  return {};
}

const Registration kEval([] {
  const auto options = std::make_shared<Options>();
  Command command{
      "eval",
      "Score a model, and the heuristic beside it, on generated cases and held-out notes",
      {{"--job", "attacks, congestion, faults, or episodes for attacks seen before", &options->job},
       {"--split", "validation, or final, which nothing is tuned on", &options->split},
       {.names = "--labelled-notes",
        .help = "Your own labelled notes, in place of a split",
        .target = &options->labelled_notes,
        .excludes = "--split"},
       {"--count", "How many cases", &options->count, false, 1, 100'000},
       {"--seed", "Which cases", &options->seed},
       {"--misses", "List the cases that went wrong", &options->misses},
       {"--json", "Print one JSON object", &options->json}},
      [options] { return evaluate(*options); }};
  options->judge.declare(command.options);
  return command;
});

}  // namespace
}  // namespace ganglion::cli::eval_command
