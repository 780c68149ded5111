#pragma once

#include <optional>
#include <string>
#include <vector>

namespace ganglion::test {

struct Ran {
  int exit_code = 0;
  std::string out;
  std::string error;
};

// Runs the `ganglion` that lies beside the test program.
Ran ganglion(const std::vector<std::string>& arguments, const std::string& input = "/dev/null",
             const std::string& output = "");

void expect_has(const std::string& text, const std::string& part);
void expect_refused(const std::vector<std::string>& arguments, const std::string& cause);

struct ReportedIncident {
  std::string kind;
  std::string target;
  std::string action;
  std::string decided_by;
  std::vector<std::string> filters;
};

// The incidents of `ganglion analyze --json`, which must succeed.
std::vector<ReportedIncident> analyze(std::vector<std::string> arguments);

// The base of the built-in recipe, from GANGLION_DECISION_MODEL. Throws in CI if that is unset.
std::optional<std::string> decision_model();

}  // namespace ganglion::test
