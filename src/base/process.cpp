#include "base/process.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <map>

#include "base/atomic_file.h"
#include "base/file.h"
#include "base/stopwatch.h"
#include "base/text.h"

namespace ganglion {
namespace {

using Streams = std::array<int, 3>;  // Standard input, output and error; negative for our own.

struct Launch {
  char** arguments;
  Streams streams;
  int orphan_signal;
  bool has_own_group;
  pid_t parent = getpid();
  volatile int error = 0;
};

// It borrows the parent's memory, so it may only make system calls.
[[noreturn]] void become(Launch& launch) {
  prctl(PR_SET_PDEATHSIG, launch.orphan_signal);
  if (getppid() != launch.parent) _exit(127);
  if (launch.has_own_group) setpgid(0, 0);
  for (int number = 0; number < 3; ++number) {
    if (launch.streams[number] >= 0) dup2(launch.streams[number], number);
  }
  struct sigaction plain {};
  plain.sa_handler = SIG_DFL;
  // Not sigaction(), which a sanitizer would note in the parent's memory.
  for (int number = 1; number < NSIG; ++number)
    syscall(SYS_rt_sigaction, number, &plain, nullptr, 8);
  sigprocmask(SIG_SETMASK, &plain.sa_mask, nullptr);
  execvp(launch.arguments[0], launch.arguments);
  launch.error = errno;
  _exit(127);
}

// fork() would copy the page tables of a model, and posix_spawn() cannot tie a child to our life.
[[gnu::noinline]] pid_t start_child(Launch& launch) {
  // NOLINTBEGIN(bugprone-unsafe-functions,clang-analyzer-*fork)
  const pid_t child = vfork();
  if (child == 0) become(launch);
  // NOLINTEND(bugprone-unsafe-functions,clang-analyzer-*fork)
  return child;
}

Result<pid_t> start_program(std::vector<std::string>& arguments, Streams streams, int orphan_signal,
                            bool has_own_group) {
  std::vector<char*> pointers(arguments.size() + 1);
  for (size_t i = 0; i < arguments.size(); ++i) pointers[i] = arguments[i].data();
  Launch launch{pointers.data(), streams, orphan_signal, has_own_group};
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const pid_t child = start_child(launch);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (child < 0) return errno_failure("cannot start " + arguments[0]);
  if (launch.error == 0) return child;
  waitpid(child, nullptr, 0);
  errno = launch.error;
  return Status(Code::kNotFound, errno_failure("cannot run " + arguments[0]).message());
}

Result<std::string> content_of(const Descriptor& stream) {
  constexpr size_t kMaxOutput = size_t{256} << 20;
  return read_file(fmt::format("/proc/self/fd/{}", stream.get()), kMaxOutput);
}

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
  return start_program(arguments, {-1, output, errors}, SIGTERM, false);
}

Result<Finished> run_program(std::vector<std::string> arguments, std::string_view input,
                             Seconds limit) {
  const std::string program = arguments.at(0);
  std::array<Descriptor, 3> streams;
  for (Descriptor& stream : streams) {
    stream = Descriptor(memfd_create("stream", MFD_CLOEXEC));
    if (!stream.valid()) return errno_failure("cannot start " + program);
  }
  GANGLION_TRY(write_all(streams[0], {reinterpret_cast<const uint8_t*>(input.data()), input.size()},
                         "memory"));
  lseek(streams[0].get(), 0, SEEK_SET);
  const bool is_limited = limit > Seconds(0);
  GANGLION_ASSIGN(const pid_t child,
                  start_program(arguments, {streams[0].get(), streams[1].get(), streams[2].get()},
                                SIGKILL, is_limited));
  const Descriptor handle(static_cast<int>(syscall(SYS_pidfd_open, child, 0)));
  const Stopwatch running;
  Finished finished;
  int status = 0;
  for (pid_t ended = 0; ended != child; ended = waitpid(child, &status, WNOHANG)) {
    if (ended < 0) return errno_failure("lost " + program);
    if (is_limited && running.seconds() > limit.count()) {
      kill(-child, SIGKILL);
      waitpid(child, nullptr, 0);
      return failure(Code::kSystem, "{} took more than {} s", program, limit.count());
    }
    pollfd end{handle.get(), POLLIN};
    if (poll(&end, 1, handle.valid() ? 100 : 2) != 0) continue;
    // Not rusage's figure, which counts the memory that the child had from us before exec.
    if (const size_t bytes = peak_memory(child)) finished.peak_bytes = bytes;
  }
  finished.succeeded = status == 0;
  GANGLION_ASSIGN(finished.output, content_of(streams[1]));
  GANGLION_ASSIGN(finished.errors, content_of(streams[2]));
  return finished;
}

Result<std::string> run_tool(std::vector<std::string> arguments, std::string_view input,
                             Seconds limit) {
  const std::string program = arguments.at(0);
  GANGLION_ASSIGN(Finished run, run_program(std::move(arguments), input, limit));
  if (run.succeeded) return std::move(run.output);
  return failure(Code::kSystem, "{} failed: {}", program,
                 last_line(run.errors.empty() ? run.output : run.errors));
}

size_t peak_memory(pid_t process) { return status_field(std::to_string(process), "VmHWM:") * 1024; }

std::vector<pid_t> process_tree(pid_t root) {
  std::multimap<size_t, pid_t> children;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", ignored)) {
    const std::string name = entry.path().filename();
    if (is_digit(name.front())) children.emplace(status_field(name, "PPid:"), std::stoi(name));
  }
  std::vector<pid_t> tree{root};
  for (size_t next = 0; next < tree.size(); ++next) {
    const auto [first, end] = children.equal_range(static_cast<size_t>(tree[next]));
    for (auto child = first; child != end; ++child) tree.push_back(child->second);
  }
  return tree;
}

size_t peak_memory_of_tree(pid_t root) {
  size_t bytes = 0;
  for (const pid_t process : process_tree(root)) bytes += peak_memory(process);
  return bytes;
}

std::string last_line(std::string_view log) {
  log = trimmed(log);
  return std::string(log.substr(log.rfind('\n') + 1, 300));
}

}  // namespace ganglion
