#pragma once

#include <string>
#include <vector>

// The command tree as the man page and the shells' completions need it.
namespace ganglion::cli::reference {

enum class Takes : uint8_t { kNothing, kNumber, kChoice, kInterface, kModel, kAnything };

struct Parameter {
  std::vector<std::string> names;  // {"-n", "--tokens"}, or {"CAPTURE"}.
  std::string help;
  Takes takes = Takes::kNothing;
  std::vector<std::string> choices;
  std::string preset;  // The default, if there is one to tell.
  bool is_required = false;
  bool repeats = false;
};

struct Topic {
  std::string path;  // Empty for the program itself.
  std::string summary;
  std::vector<Parameter> flags;
  std::vector<Parameter> arguments;
  std::vector<std::pair<std::string, std::string>> subcommands;  // Each name and its summary.
  bool runs = false;                                             // Without a subcommand.

  std::string command_line() const { return path.empty() ? "ganglion" : "ganglion " + path; }
};

// The program first, and each command before its subcommands.
std::vector<Topic> outline();

// With `escape` in front of each of the `special` characters.
std::string escaped(std::string_view text, std::string_view special, std::string_view escape);

}  // namespace ganglion::cli::reference
