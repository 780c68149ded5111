#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "base/units.h"

// Programs are found on the PATH, and no shell reads their arguments. All of this is thread-safe.
namespace ganglion {

// Starts a program with its standard output and error on these descriptors. It gets SIGTERM if
// this thread ends first. Code::kNotFound if it cannot be run.
Result<pid_t> spawn(std::vector<std::string> arguments, int output, int errors);

struct Finished {
  bool succeeded = false;
  std::string output;
  std::string errors;
  size_t peak_bytes = 0;
};
// Waits for it. A program that outlasts `limit` is killed with its children, which is a failure;
// zero is no limit. It is also killed if this thread ends first.
Result<Finished> run_program(std::vector<std::string> arguments, std::string_view input = {},
                             Seconds limit = {});

// The same for a program that must succeed. Returns what it printed, or else fails with the end of
// what it complained of.
Result<std::string> run_tool(std::vector<std::string> arguments, std::string_view input = {},
                             Seconds limit = Seconds(120));

// A process, then every process below it.
std::vector<pid_t> process_tree(pid_t root);
// The most that a live process has had resident.
size_t peak_memory(pid_t process);
// The same, summed over it and every process below it.
size_t peak_memory_of_tree(pid_t root);

// The end of a log, for an error message.
std::string last_line(std::string_view log);

}  // namespace ganglion
