#include <algorithm>
#include <ctime>
#include <memory>

#include "agent/reason/heuristic.h"
#include "cli/judge_options.h"
#include "cli/report/notes_report.h"

namespace ganglion::cli::notes_command {
namespace {

struct Options {
  std::string file;
  bool json = false;
  JudgeOptions judge;
};

Status show_notes(const Options& options) {
  GANGLION_ASSIGN(const std::vector<agent::Note> notes, agent::load_notes(options.file));
  std::unique_ptr<agent::ModelJudge> model;
  if (!std::all_of(notes.begin(), notes.end(), agent::is_only_a_goal)) {
    GANGLION_ASSIGN(model, options.judge.load_and_warn());
  }
  agent::HeuristicJudge heuristic;
  agent::Judge& judge = model ? static_cast<agent::Judge&>(*model) : heuristic;

  std::vector<ReviewedNote> reviewed;
  size_t flagged = 0;
  size_t goals = 0;
  for (const agent::Note& note : notes) {
    ReviewedNote& line = reviewed.emplace_back(
        ReviewedNote{&note, {}, note.schedule.has_ended_by(std::time(nullptr))});
    if (!is_only_a_goal(note)) {
      GANGLION_ASSIGN(line.views, review_note(note, judge));
    }
    if (looks_like_goal(note)) line.goal = read_goal(note);
    if (line.goal && line.goal->ok() && ++goals > agent::kMaxGoals) {
      line.goal = invalid("the limit is {} goals", agent::kMaxGoals);
    }
    flagged += reviewed.back().flags().empty() ? 0 : 1;
    if (options.json) continue;
    // A long file takes a while, so each note is shown as soon as it is read.
    fmt::print("{}\n", as_text(reviewed.back()));
    std::fflush(stdout);
  }
  if (options.json) {
    fmt::print("{}", as_json(reviewed));
  } else {
    fmt::print("{} note{}, {} to check\n", notes.size(), notes.size() == 1 ? "" : "s", flagged);
  }
  return {};
}

const Registration kNotes([] {
  const auto options = std::make_shared<Options>();
  Command command{"notes",
                  "Show how each site note and goal is understood",
                  {{"FILE", "A file of site notes, one a line", &options->file, true},
                   {"--json", "Print one JSON object", &options->json}},
                  [options] { return show_notes(*options); }};
  options->judge.declare(command.options);
  return command;
});

}  // namespace
}  // namespace ganglion::cli::notes_command
