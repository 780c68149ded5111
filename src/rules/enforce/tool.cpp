#include "rules/enforce/tool.h"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <charconv>

#include "base/atomic_file.h"
#include "base/file.h"
#include "base/text.h"

namespace ganglion::rules {

Result<std::string> run_tool(std::vector<std::string> arguments, std::string_view input) {
  constexpr size_t kMaxOutput = size_t{256} << 20;
  const std::string& program = arguments.front();
  std::array<Descriptor, 3> streams;  // Standard input, output and error.
  for (Descriptor& stream : streams) {
    stream = Descriptor(memfd_create("tool", MFD_CLOEXEC));
    if (!stream.valid()) return errno_failure("cannot run " + program);
  }
  GANGLION_TRY(write_all(streams[0], {reinterpret_cast<const uint8_t*>(input.data()), input.size()},
                         "memory"));
  lseek(streams[0].get(), 0, SEEK_SET);

  std::vector<char*> pointers(arguments.size() + 1);
  for (size_t index = 0; index < arguments.size(); ++index)
    pointers[index] = arguments[index].data();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int number = 0; number < 3; ++number) {
    posix_spawn_file_actions_adddup2(&actions, streams[number].get(), number);
  }
  pid_t child = 0;
  const int error = posix_spawnp(&child, pointers[0], &actions, nullptr, pointers.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  errno = error;
  if (error != 0) return errno_failure("cannot run " + program);
  int status = 0;
  while (waitpid(child, &status, 0) != child) {
    if (errno != EINTR) return errno_failure("lost " + program);
  }

  const Descriptor& wanted = streams[status == 0 ? 1 : 2];
  GANGLION_ASSIGN(std::string text,
                  read_file(fmt::format("/proc/self/fd/{}", wanted.get()), kMaxOutput));
  if (status == 0) return text;
  const std::string_view complaint = trimmed(text);
  return failure(Code::kSystem, "{} failed: {}", program,
                 complaint.substr(complaint.rfind('\n') + 1, 300));
}

std::vector<std::string_view> lines_of(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    const size_t end = std::min(text.find('\n'), text.size() - 1) + 1;
    lines.push_back(trimmed(text.substr(0, end)));
    text.remove_prefix(end);
  }
  return lines;
}

std::string_view value_after(std::string_view text, std::string_view start, std::string_view ends) {
  const size_t at = text.find(start);
  if (at == std::string_view::npos) return {};
  text.remove_prefix(at + start.size());
  return text.substr(0, text.find_first_of(ends));
}

uint64_t number_after(std::string_view text, std::string_view start, int base) {
  const std::string_view digits = value_after(text, start);
  uint64_t number = 0;
  return std::from_chars(digits.begin(), digits.end(), number, base).ec == std::errc() ? number : 0;
}

}  // namespace ganglion::rules
