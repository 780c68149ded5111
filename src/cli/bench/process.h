#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "base/status.h"

namespace ganglion::cli {

// Starts a program with its standard output and error on these descriptors. It gets SIGTERM if
// this thread ends first, and exits with 127 if it cannot be run.
Result<pid_t> spawn(std::vector<std::string> arguments, int output, int errors);

struct Finished {
  bool succeeded = false;
  std::string output;
  std::string errors;
  size_t peak_bytes = 0;
};
Result<Finished> run_program(std::vector<std::string> arguments);

// The most that a live process has had resident.
size_t peak_memory(pid_t process);
// The same, summed over it and every process below it.
size_t peak_memory_of_tree(pid_t process);

// The end of a log, for an error message.
std::string last_line(std::string_view log);

}  // namespace ganglion::cli
