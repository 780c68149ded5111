#include "base/text.h"
#include "cli/command.h"
#include "cli/reference/outline.h"

namespace ganglion::cli::manual_command {
namespace {

using reference::Parameter;
using reference::Takes;
using reference::Topic;

constexpr std::string_view kOpening = R"(.SH NAME
ganglion \- a network agent that decides with a small language model
.SH SYNOPSIS
.B ganglion
.I COMMAND
.RI [ OPTION ]...
.SH DESCRIPTION
Ganglion watches traffic, tries each plan on a twin, lets a small language model choose among them,
acts within guardrails, and learns from the result.
It only observes unless it is told to enforce.
It also serves models by Ollama's and OpenAI's APIs.
Each command takes
.BR \-\-help .
.SH EXAMPLES
.nf
ganglion analyze attack.pcap
sudo ganglion run \-\-interface eth0 \-\-protect 10.0.0.0/24
sudo ganglion status
.fi
.SH COMMANDS
)";

constexpr std::string_view kClosing = R"(.SH ENVIRONMENT
.TP
.B GANGLION_HOME
Where models and the agent's state are kept; by default
.IR \(ti/.local/share/ganglion .
.TP
.BR GANGLION_TOKEN ", " GANGLION_ADMIN_TOKEN
Tokens for the HTTP API: one for inference and models, and one for changing rules.
.TP
.B GANGLION_KERNELS
The engine's kernel set, in place of the fastest.
.TP
.BR HF_TOKEN ", " HF_ENDPOINT ", " GANGLION_REGISTRY
A token for Hugging Face, a mirror of it, and a mirror of Ollama's registry.
.SH FILES
.TP
.I /etc/ganglion/ganglion.yaml
The service's settings.
A command reads it only if it is given
.BR \-\-config .
.TP
.I /var/lib/ganglion
The service's models and memory.
.TP
.I /run/ganglion\-rules
Locks, and the rules that the reaper must end.
.SH EXIT STATUS
0 for success, 1 for a failure, and 2 for a wrong command line.
.SH SEE ALSO
The full manual, in
.IR /usr/share/doc/ganglion .
)";

// Safe anywhere in a line but its start.
std::string roff(std::string_view text) {
  std::string result;
  for (const char c : text) {
    switch (c) {
      case '\\':
        result += "\\e";
        break;
      case '-':
        result += "\\-";
        break;
      case '\'':
        result += "\\(aq";
        break;
      case '`':
        result += "\\(ga";
        break;
      case '\n':
        result += ' ';
        break;
      default:
        result += c;
    }
  }
  return result;
}

std::string placeholder(const Parameter& flag) {
  switch (flag.takes) {
    case Takes::kNothing:
      return "";
    case Takes::kNumber:
      return " \\fIN\\fR";
    case Takes::kInterface:
      return " \\fIIF\\fR";
    case Takes::kModel:
      return " \\fIMODEL\\fR";
    default:
      return " \\fIVALUE\\fR";
  }
}

void print_entry(const std::string& tag, const Parameter& parameter) {
  fmt::print(".TP\n{}{}\n\\&{}.\n", tag, parameter.repeats ? " ..." : "", roff(parameter.help));
  if (parameter.is_required) {
    if (parameter.names[0].starts_with('-')) fmt::print("Required.\n");
  } else if (!parameter.preset.empty()) {
    fmt::print("Default: {}.\n", roff(parameter.preset));
  }
}

void print_topic(const Topic& topic) {
  std::string usage = topic.command_line();
  if (!topic.subcommands.empty()) usage += topic.runs ? " [COMMAND]" : " COMMAND";
  for (const Parameter& argument : topic.arguments) {
    const std::string name = argument.names[0] + (argument.repeats ? "..." : "");
    usage += argument.is_required ? " " + name : " [" + name + "]";
  }
  fmt::print(".SS \"{}\"\n\\&{}.\n", roff(usage), roff(topic.summary));
  for (const Parameter& argument : topic.arguments) {
    print_entry("\\fI" + roff(argument.names[0]) + "\\fR", argument);
  }
  for (const Parameter& flag : topic.flags) {
    if (flag.names.back() == "--help") continue;
    print_entry("\\fB" + roff(joined(flag.names, ", ")) + "\\fR" + placeholder(flag), flag);
  }
}

Status print_manual() {
  fmt::print(".TH GANGLION 1 \"\" \"Ganglion {}\" \"User Commands\"\n{}", GANGLION_VERSION,
             kOpening);
  for (const Topic& topic : reference::outline()) {
    if (!topic.path.empty()) print_topic(topic);
  }
  fmt::print("{}", kClosing);
  return {};
}

const Registration kManual([] {
  return Command{"manual", "Print the man page, for 'man -l -'", {}, print_manual};
});

}  // namespace
}  // namespace ganglion::cli::manual_command
