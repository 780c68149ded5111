#include "cli/program.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/file.h"
#include "support/helpers.h"

namespace ganglion::test {

Ran ganglion(const std::vector<std::string>& arguments, const std::string& input,
             const std::string& output) {
  const TempDir dir;
  const std::string out = dir.write("out", "");
  const std::string error = dir.write("error", "");
  std::vector<std::string> words = arguments;
  words.insert(words.begin(),
               std::filesystem::read_symlink("/proc/self/exe").replace_filename("ganglion"));
  std::vector<char*> argv(words.size() + 1);
  std::transform(words.begin(), words.end(), argv.begin(),
                 [](std::string& word) { return word.data(); });

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, input.c_str(), O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, (output.empty() ? out : output).c_str(),
                                   O_WRONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, error.c_str(), O_WRONLY, 0);
  pid_t child = 0;
  const int spawned = posix_spawn(&child, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  int status = 0;
  if (spawned != 0 || waitpid(child, &status, 0) != child || !WIFEXITED(status)) {
    throw std::runtime_error(words[0] + " did not run to its end");
  }
  return {WEXITSTATUS(status), must(read_file(out, 1 << 24)), must(read_file(error, 1 << 24))};
}

void expect_has(const std::string& text, const std::string& part) {
  EXPECT_NE(text.find(part), std::string::npos) << text;
}

void expect_refused(const std::vector<std::string>& arguments, const std::string& cause) {
  const Ran ran = ganglion(arguments);
  EXPECT_NE(ran.exit_code, 0);
  EXPECT_EQ(ran.out, "");
  expect_has(ran.error, cause);
}

std::vector<ReportedIncident> analyze(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {"analyze", "--json"});
  const Ran ran = ganglion(arguments);
  if (ran.exit_code != 0) throw std::runtime_error(ran.error);
  const auto report = nlohmann::json::parse(ran.out);
  std::vector<ReportedIncident> incidents;
  for (const auto& incident : report.at("incidents")) {
    incidents.push_back({incident.at("kind"), incident.at("target"), incident.at("action"),
                         incident.at("decided_by")});
    for (const auto& rule : incident.at("rules"))
      incidents.back().filters.push_back(rule.at("filter"));
  }
  return incidents;
}

std::optional<std::string> decision_model() {
  if (const char* path = std::getenv("GANGLION_DECISION_MODEL")) return path;
  if (std::getenv("CI") != nullptr) throw std::runtime_error("GANGLION_DECISION_MODEL is unset");
  return std::nullopt;
}

}  // namespace ganglion::test
