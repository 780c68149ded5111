#include <sys/resource.h>
#include <unistd.h>

#include <memory>

#include "base/file.h"
#include "base/text.h"
#include "cli/judge_options.h"
#include "cli/report/eval_report.h"

namespace ganglion::cli::eval_command {
namespace {

constexpr size_t kMaxLabelledBytes = size_t{16} << 20;

struct Options {
  std::string split = "validation";
  std::string labelled_notes;
  int64_t count = 1500;
  int64_t seed = 1;
  bool misses = false;
  bool json = false;
  JudgeOptions judge;
};

Result<std::vector<agent::LabelledNote>> notes_for(const Options& options) {
  if (options.labelled_notes.empty()) {
    auto notes = agent::held_out_notes(options.split);
    GANGLION_TRY(notes.status().within("--split"));
    return notes;
  }
  GANGLION_ASSIGN(const std::string text, read_file(options.labelled_notes, kMaxLabelledBytes));
  auto notes = agent::parse_labelled_notes(text);
  GANGLION_TRY(notes.status().within(options.labelled_notes));
  return notes;
}

Status run_trial(size_t number, const agent::Trial& trial, agent::Judge* model, bool keep_misses,
                 Evaluation& evaluation) {
  const auto notes = agent::parse_notes(trial.notes);
  GANGLION_TRY(notes.status().within(
      fmt::format("the notes of case {}, \"{}\"", number, printable(trial.note))));
  agent::Perception perception;
  perception.observe(trial.capture.frames());
  const std::vector<agent::Incident> incidents = perception.finish();
  for (Evaluation::Column& column : evaluation.columns) {
    const bool is_first = &column == evaluation.columns.data();
    GANGLION_ASSIGN(const auto findings, analyse(incidents, *notes, is_first ? model : nullptr));
    const agent::Grade graded = grade(trial.truth, findings);
    column.card.add(trial, graded);
    const bool is_miss = !graded.is_right(graded.decision.choice) || graded.is_harmful ||
                         graded.decision.diagnosis != trial.truth.kind;
    if (keep_misses && is_first && is_miss)
      column.misses.push_back(describe_miss(number, trial, graded));
  }
  return {};
}

Status evaluate(const Options& options) {
  GANGLION_ASSIGN(auto notes, notes_for(options));
  GANGLION_ASSIGN(const auto model, options.judge.load_and_warn());
  Evaluation evaluation{
      printable(options.labelled_notes.empty() ? options.split : options.labelled_notes),
      options.seed};
  if (model) evaluation.columns.push_back({"model"});
  evaluation.columns.push_back({"heuristic"});

  // The splits share no traffic either.
  const uint64_t salt = options.split == "final" ? 1ULL << 63 : 0;
  agent::TrialDealer dealer(std::move(notes), static_cast<uint64_t>(options.seed) ^ salt);
  const bool shows_progress = isatty(STDERR_FILENO) != 0;
  for (int64_t number = 1; number <= options.count; ++number) {
    GANGLION_TRY(run_trial(number, dealer.next(), model.get(), options.misses, evaluation));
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
      "Score a model, and the heuristic beside it, on generated incidents and held-out notes",
      {{"--split", "validation, or final, which nothing is tuned on", &options->split},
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
