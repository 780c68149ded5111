#include "agent/synthetic/cases.h"

#include <memory>

#include "cli/command.h"
#include "cli/report/json.h"

namespace ganglion::cli::cases_command {
namespace {

struct Options {
  int64_t count = 4000;
  int64_t seed = 1;
};

Json question(std::string_view task, const agent::Prompt& prompt, size_t answer) {
  return {{"task", task}, {"text", prompt.text}, {"options", prompt.options}, {"answer", answer}};
}

Status write_cases(const Options& options) {
  for (const agent::Case& c : agent::generate_cases(options.seed, options.count)) {
    const Json line{{"kind", words(c.truth).name},
                    {"stem", c.diagnosis.stem},
                    {"questions",
                     {question("kind", c.diagnosis, static_cast<size_t>(c.truth)),
                      question("action", c.choice, c.right_choice)}}};
    fmt::print("{}\n", line.dump());
  }
  return {};
}

const Registration kCases([] {
  const auto options = std::make_shared<Options>();
  return Command{"cases",
                 "Write generated incidents with their right answers, as JSON lines for training",
                 {{"--count", "How many scenarios to generate", &options->count, false, 1, 1e6},
                  {"--seed", "Which scenarios", &options->seed}},
                 [options] { return write_cases(*options); }};
});

}  // namespace
}  // namespace ganglion::cli::cases_command
