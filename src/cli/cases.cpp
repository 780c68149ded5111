#include "agent/synthetic/cases.h"

#include <memory>

#include "agent/evaluate/lessons.h"
#include "agent/reason/training_case.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/command.h"

namespace ganglion::cli::cases_command {
namespace {

struct Options {
  std::string job = "attacks";
  std::string labelled_notes;
  int64_t count = 4000;
  int64_t rounds = 2;
  int64_t seed = 1;
};

std::string attack_cases(const Options& options) {
  std::string lines;
  for (const agent::Case& c : agent::generate_cases(options.seed, options.count)) {
    const std::array questions{agent::Answered{"kind", c.diagnosis, static_cast<size_t>(c.truth)},
                               agent::Answered{"action", c.choice, c.right_choice}};
    lines += agent::case_line(words(c.truth).name, questions);
  }
  return lines;
}

Result<std::string> cases_of_notes(const Options& options) {
  GANGLION_ASSIGN(const std::string text,
                  read_file(options.labelled_notes, agent::kMaxLabelledBytes));
  if (options.job == "episodes") {
    GANGLION_ASSIGN(const auto comments, agent::parse_labelled_notes(text));
    return agent::feedback_lessons(comments, options.rounds);
  }
  const auto matter = options.job == "faults" ? agent::Matter::kFault : agent::Matter::kMove;
  GANGLION_ASSIGN(const auto notes, agent::parse_job_notes(text, matter));
  return agent::note_lessons(notes, matter, options.rounds, options.seed);
}

Status write_cases(const Options& options) {
  const std::string& job = options.job;
  if (job == "attacks" || job == "causes") {
    if (!options.labelled_notes.empty()) return invalid("--job {} takes no --labelled-notes", job);
    fmt::print("{}", job == "attacks" ? attack_cases(options)
                                      : agent::cause_lessons(options.count, options.seed));
    return {};
  }
  if (job != "congestion" && job != "faults" && job != "episodes") {
    return invalid("--job: '{}' is not one of attacks, causes, congestion, faults, episodes",
                   printable(job));
  }
  if (options.labelled_notes.empty()) return invalid("--job {} needs --labelled-notes", job);
  const auto lines = cases_of_notes(options);
  GANGLION_TRY(lines.status().within(options.labelled_notes));
  fmt::print("{}", *lines);
  return {};
}

const Registration kCases([] {
  const auto options = std::make_shared<Options>();
  return Command{
      "cases",
      "Write generated cases with their right answers, as JSON lines for training",
      {{"--job", "attacks or causes; or congestion, faults or episodes, from notes", &options->job},
       {"--labelled-notes", "The notes for that job", &options->labelled_notes},
       {"--count", "How many attack scenarios or causes to generate", &options->count, false, 1,
        1e6},
       {"--rounds", "How many times each note is staged", &options->rounds, false, 1, 100},
       {"--seed", "Which scenarios", &options->seed}},
      [options] { return write_cases(*options); }};
});

}  // namespace
}  // namespace ganglion::cli::cases_command
