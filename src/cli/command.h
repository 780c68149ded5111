#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "base/status.h"

namespace ganglion::cli {

// One flag or positional argument. The value at `target` is its default.
struct Option {
  std::string names;  // "-n,--tokens", or "CAPTURE" for a positional argument.
  std::string help;
  std::variant<bool*, int64_t*, double*, std::string*, std::vector<std::string>*> target;
  bool required = false;
  double min = 0;  // Numbers outside [min, max] are refused.
  double max = 1e15;
  std::string excludes;  // An earlier option that cannot be given with this one.
};

// `run` owns whatever the options point at.
struct Command {
  std::string path;  // "analyze", or "bench engine" for a subcommand.
  std::string summary;
  std::vector<Option> options;
  std::function<Status()> run;  // Empty for a command that only groups others.
};

// Each command's file declares one static Registration.
struct Registration {
  explicit Registration(Command (*make)()) noexcept;
};

// Ordered by path, so a command comes before its subcommands.
std::vector<Command> all_commands();

}  // namespace ganglion::cli
