#include <CLI/CLI.hpp>
#include <cstdio>
#include <map>
#include <new>

#include "base/text.h"
#include "cli/command.h"
#include "llm/kernels/kernel_set.h"

namespace ganglion::cli {
namespace {

constexpr int kExitFailure = 1;
constexpr int kExitUsage = 2;

template <typename T>
CLI::Option* declare(CLI::App& app, const Option& option, T& target) {
  if constexpr (std::is_same_v<T, bool>) {
    return app.add_flag(option.names, target, option.help);
  } else {
    CLI::Option* added = app.add_option(option.names, target, option.help);
    if constexpr (std::is_arithmetic_v<T>) {
      const auto in_range = [option](const std::string& text) {
        const double value = std::strtod(text.c_str(), nullptr);
        return value >= option.min && value <= option.max
                   ? std::string()
                   : fmt::format("{} is not between {} and {}", text, option.min, option.max);
      };
      return added->check(in_range)->capture_default_str();
    } else if constexpr (std::is_same_v<T, std::string>) {
      // An unset shell variable must not pass for an option that was left out.
      const auto not_empty = [](const std::string& text) {
        return std::string(text.empty() ? "the value is empty" : "");
      };
      return added->check(not_empty)->capture_default_str();
    } else {
      // A repeated flag takes one value each time, so it cannot swallow a positional argument.
      return added->allow_extra_args(!option.names.starts_with('-'));
    }
  }
}

int report(const Status& status) {
  if (status.ok()) return 0;
  fmt::print(stderr, "ganglion: {}\n", printable(status.message()));
  return kExitFailure;
}

std::string version() {
  const auto kernels = llm::default_kernels();
  return fmt::format(
      "ganglion {}\nkernels: {}", GANGLION_VERSION,
      kernels.ok() ? std::string((*kernels)->name) : printable(kernels.status().message()));
}

int run(int argc, char** argv) {
  CLI::App root("Watches traffic, tests a plan on a twin, and lets a small model decide.",
                "ganglion");
  root.set_version_flag("--version", version);
  root.require_subcommand(0, 1);

  const std::vector<Command> commands = all_commands();
  std::map<std::string, CLI::App*> apps;
  for (const Command& command : commands) {
    const size_t space = command.path.rfind(' ');
    CLI::App* parent = space == std::string::npos ? &root : apps.at(command.path.substr(0, space));
    CLI::App* app = parent->add_subcommand(command.path.substr(space + 1), command.summary);
    app->require_subcommand(command.run ? 0 : 1, 1);
    for (const Option& option : command.options) {
      CLI::Option* added =
          std::visit([&](auto* target) { return declare(*app, option, *target); }, option.target);
      added->required(option.required);
      if (!option.excludes.empty()) added->excludes(option.excludes);
    }
    apps[command.path] = app;
  }

  try {
    root.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return root.exit(error) == 0 ? 0 : kExitUsage;
  }
  for (const Command& command : commands) {
    const CLI::App* app = apps.at(command.path);
    if (!app->parsed() || !app->get_subcommands().empty()) continue;
    if (const int code = report(command.run())) return code;
    const bool written = std::fflush(stdout) == 0 && std::ferror(stdout) == 0;
    return written ? 0 : report(errno_failure("cannot write the output"));
  }
  std::fputs(root.help().c_str(), stderr);
  return kExitUsage;
}

}  // namespace
}  // namespace ganglion::cli

int main(int argc, char** argv) {
  try {
    return ganglion::cli::run(argc, argv);
  } catch (const std::bad_alloc&) {
    std::fputs("ganglion: out of memory\n", stderr);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "ganglion: %s\n", error.what());
  }
  return ganglion::cli::kExitFailure;
}
