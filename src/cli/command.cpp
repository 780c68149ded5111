#include "cli/command.h"

#include <algorithm>

namespace ganglion::cli {
namespace {

std::vector<Command (*)()>& makers() {
  static std::vector<Command (*)()> list;
  return list;
}

}  // namespace

Registration::Registration(Command (*make)()) noexcept { makers().push_back(make); }

std::vector<Command> all_commands() {
  std::vector<Command> commands;
  for (const auto make : makers()) commands.push_back(make());
  std::sort(commands.begin(), commands.end(),
            [](const Command& a, const Command& b) { return a.path < b.path; });
  return commands;
}

}  // namespace ganglion::cli
