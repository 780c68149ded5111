#include "cli/bench/process.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <thread>

#include "base/descriptor.h"
#include "base/file.h"
#include "base/text.h"

namespace ganglion::cli {
namespace {

// A number from /proc/PROCESS/status, or 0.
size_t status_field(const std::string& process, std::string_view name) {
  std::ifstream status("/proc/" + process + "/status");
  size_t value = 0;
  for (std::string word; status >> word;) {
    if (word == name && status >> value) break;
  }
  return value;
}

}  // namespace

Result<pid_t> spawn(std::vector<std::string> arguments, int output, int errors) {
  std::vector<char*> pointers(arguments.size() + 1);
  for (size_t i = 0; i < arguments.size(); ++i) pointers[i] = arguments[i].data();
  const pid_t child = fork();
  if (child < 0) return errno_failure("cannot start " + arguments[0]);
  if (child > 0) return child;
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  dup2(output, STDOUT_FILENO);
  dup2(errors, STDERR_FILENO);
  execvp(pointers[0], pointers.data());
  _exit(127);
}

Result<Finished> run_program(std::vector<std::string> arguments) {
  constexpr size_t kMaxOutput = 16 << 20;
  const std::string program = arguments[0];
  const Descriptor output(memfd_create("output", MFD_CLOEXEC));
  const Descriptor errors(memfd_create("errors", MFD_CLOEXEC));
  if (!output.valid() || !errors.valid()) return errno_failure("cannot start " + program);
  GANGLION_ASSIGN(const pid_t child, spawn(std::move(arguments), output.get(), errors.get()));
  int status = 0;
  size_t peak = 0;
  // Not rusage's figure, which counts the memory that the child had from us before exec.
  for (pid_t ended = 0; ended != child; ended = waitpid(child, &status, WNOHANG)) {
    if (ended < 0) return errno_failure("lost " + program);
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    if (const size_t bytes = peak_memory(child)) peak = bytes;
  }
  if (WIFEXITED(status) && WEXITSTATUS(status) == 127)
    return failure(Code::kNotFound, "cannot run {}", program);
  Finished finished{status == 0, {}, {}, peak};
  GANGLION_ASSIGN(finished.output,
                  read_file(fmt::format("/proc/self/fd/{}", output.get()), kMaxOutput));
  GANGLION_ASSIGN(finished.errors,
                  read_file(fmt::format("/proc/self/fd/{}", errors.get()), kMaxOutput));
  return finished;
}

size_t peak_memory(pid_t process) { return status_field(std::to_string(process), "VmHWM:") * 1024; }

size_t peak_memory_of_tree(pid_t process) {
  size_t bytes = peak_memory(process);
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", ignored)) {
    const std::string name = entry.path().filename();
    if (status_field(name, "PPid:") == static_cast<size_t>(process))
      bytes += peak_memory_of_tree(static_cast<pid_t>(status_field(name, "Pid:")));
  }
  return bytes;
}

std::string last_line(std::string_view log) {
  log = trimmed(log);
  return std::string(log.substr(log.rfind('\n') + 1, 300));
}

}  // namespace ganglion::cli
