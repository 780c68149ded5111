#include <memory>

#include "base/text.h"
#include "cli/command.h"
#include "cli/reference/outline.h"

namespace ganglion::cli::completion_command {
namespace {

using reference::escaped;
using reference::Parameter;
using reference::Takes;
using reference::Topic;

// The first column of `ganglion models`, whose names alone have a tag.
constexpr std::string_view kListModels =
    R"(ganglion models 2>/dev/null | awk '$1 ~ /:/ { print $1 }')";

// Each table maps a command line, and then a flag or an argument's place, to words. One that starts
// with "@" stands for a list that is made on the spot.
constexpr std::string_view kBash = R"(
_ganglion() {
  # Bash cuts words at ":" and "=", which names of models and ports hold.
  local -a words
  read -ra words <<<"${COMP_LINE:0:COMP_POINT}"
  [[ ${COMP_LINE:COMP_POINT-1:1} != " " ]] || words+=("")
  local path=ganglion place=0 flag="" word current=${words[-1]} offers
  for word in "${words[@]:1:${#words[@]}-2}"; do
    if [[ $flag ]]; then
      flag=""
    elif [[ $word == -?* ]]; then
      [[ ! ${_ganglion_values["$path $word"]+known} ]] || flag=$word
    elif [[ ${_ganglion_flags["$path $word"]+known} ]]; then
      path+=" $word"
    else
      ((++place))
    fi
  done
  if [[ ! $flag && $current == --*=* ]]; then flag=${current%%=*} current=${current#*=}; fi
  if [[ $flag ]]; then
    offers=${_ganglion_values["$path $flag"]-}
  elif [[ $current == -* ]]; then
    offers=${_ganglion_flags[$path]}
  else
    offers=${_ganglion_values["$path $place"]-}
  fi
  COMPREPLY=()
  if [[ $offers == @models || $offers == @files ]]; then compopt -o default 2>/dev/null; fi
  case $offers in
    @files) return 0 ;;
    @models) offers=$(_ganglion_models) ;;
    @interfaces) offers=$(command ls /sys/class/net) ;;
  esac
  local done=${current%"${current##*:}"}
  [[ $COMP_WORDBREAKS == *:* ]] || done=""
  while read -rd " " word; do
    [[ ! $word || $word != "$current"* ]] || COMPREPLY+=("${word#"$done"}")
  done <<<"${offers//$'\n'/ } "
  return 0
}
complete -F _ganglion ganglion
)";

constexpr std::string_view kFish = R"(
# Whether the words so far name this command, and none below it.
function __ganglion_at
    set -l path ganglion
    for word in (commandline -opc)[2..]
        contains -- "$path $word" $__ganglion_commands; and set path "$path $word"
    end
    test "$path" = "$argv"
end
complete -c ganglion -f
)";

std::string sh_quoted(std::string_view text) {
  std::string result = "'";
  for (const char c : text) result += c == '\'' ? "'\\''" : std::string(1, c);
  return result + "'";
}

std::string bash_offers(const Parameter& parameter) {
  switch (parameter.takes) {
    case Takes::kInterface:
      return "@interfaces";
    case Takes::kModel:
      return "@models";
    case Takes::kAnything:
      return "@files";
    default:
      return joined(parameter.choices, " ");
  }
}

void print_bash(const std::vector<Topic>& topics) {
  std::string flags;
  std::string values;
  for (const Topic& topic : topics) {
    const auto offer = [&](const auto& key, const std::string& words) {
      values += fmt::format("  ['{} {}']='{}'\n", topic.command_line(), key, words);
    };
    std::vector<std::string> names;
    for (const Parameter& flag : topic.flags) {
      for (const std::string& name : flag.names) {
        names.push_back(name);
        if (flag.takes != Takes::kNothing) offer(name, bash_offers(flag));
      }
    }
    flags += fmt::format("  ['{}']='{}'\n", topic.command_line(), joined(names, " "));
    for (size_t place = 0; place < topic.arguments.size(); ++place) {
      offer(place, bash_offers(topic.arguments[place]));
    }
    names.clear();
    for (const auto& [name, summary] : topic.subcommands) names.push_back(name);
    if (!names.empty()) offer(0, joined(names, " "));
  }
  fmt::print("declare -gA _ganglion_flags=(\n{})\ndeclare -gA _ganglion_values=(\n{})\n", flags,
             values);
  fmt::print("_ganglion_models() {{ {}; }}\n{}", kListModels, kBash);
}

std::string zsh_action(const Parameter& parameter) {
  switch (parameter.takes) {
    case Takes::kChoice:
      return ":value:(" + joined(parameter.choices, " ") + ")";
    case Takes::kInterface:
      return ":interface:_net_interfaces";
    case Takes::kModel:
      return ":model:_ganglion_models";
    case Takes::kNumber:
      return ":number: ";
    default:
      return ":value:_files";
  }
}

void print_zsh_function(const Topic& topic) {
  std::vector<std::string> specs;
  for (const Parameter& flag : topic.flags) {
    const bool takes_value = flag.takes != Takes::kNothing;
    for (const std::string& name : flag.names) {
      specs.push_back(fmt::format(
          "{}{}{}[{}]{}", flag.repeats ? "*" : "", name, takes_value && name.size() > 2 ? "=" : "",
          escaped(flag.help, "\\[]", "\\"), takes_value ? zsh_action(flag) : ""));
    }
  }
  for (const Parameter& argument : topic.arguments) {
    specs.push_back((argument.repeats ? "*" : "") + zsh_action(argument));
  }
  if (!topic.subcommands.empty()) specs.insert(specs.end(), {"1: :->name", "*:: :->rest"});
  fmt::print(
      "'_{}'() {{\n  local context state state_descr line\n  local -A opt_args\n  _arguments",
      topic.command_line() + " ");
  for (const std::string& spec : specs) fmt::print(" \\\n    {}", sh_quoted(spec));
  if (!topic.subcommands.empty()) {
    fmt::print(" && return\n  local -a names=(\n");
    for (const auto& [name, summary] : topic.subcommands) {
      fmt::print("    {}\n", sh_quoted(fmt::format("{}:{}", name, summary)));
    }
    fmt::print(
        "  )\n  local next=\"_{} $line[1] \"\n  if [[ $state == name ]]; then\n"
        "    _describe command names\n  elif (( $+functions[$next] )); then\n    $next\n  fi",
        topic.command_line());
  }
  fmt::print("\n}}\n");
}

void print_zsh(const std::vector<Topic>& topics) {
  fmt::print("#compdef ganglion\n_ganglion_models() {{ compadd -- $({}) || _files }}\n",
             kListModels);
  for (const Topic& topic : topics) print_zsh_function(topic);
  // It may be loaded from $fpath, or by `source`.
  fmt::print(
      "_ganglion() {{ '_ganglion ' }}\n"
      "if [[ $funcstack[1] == _ganglion ]]; then _ganglion; else compdef _ganglion ganglion; fi\n");
}

std::string fish_quoted(std::string_view text) { return "'" + escaped(text, "\\'", "\\") + "'"; }

std::string fish_offers(const Parameter& parameter) {
  switch (parameter.takes) {
    case Takes::kChoice:
      return " -a " + fish_quoted(joined(parameter.choices, " "));
    case Takes::kInterface:
      return " -a '(command ls /sys/class/net)'";
    case Takes::kModel:
      return " -F -a '(__ganglion_models)'";
    case Takes::kAnything:
      return " -F";
    default:
      return "";
  }
}

void print_fish(const std::vector<Topic>& topics) {
  fmt::print("set -g __ganglion_commands");
  for (const Topic& topic : topics) fmt::print(" '{}'", topic.command_line());
  fmt::print("\nfunction __ganglion_models\n    {}\nend\n{}", kListModels, kFish);
  for (const Topic& topic : topics) {
    const std::string start =
        fmt::format("complete -c ganglion -n '__ganglion_at {}'", topic.command_line());
    for (const auto& [name, summary] : topic.subcommands) {
      fmt::print("{} -a {} -d {}\n", start, name, fish_quoted(summary));
    }
    for (const Parameter& argument : topic.arguments) {
      if (argument.takes != Takes::kNumber) fmt::print("{}{}\n", start, fish_offers(argument));
    }
    for (const Parameter& flag : topic.flags) {
      std::string line = start;
      for (const std::string& name : flag.names) {
        line += name.size() > 2 ? " -l " + name.substr(2) : " -s " + name.substr(1);
      }
      if (flag.takes == Takes::kAnything || flag.takes == Takes::kModel) {
        line += " -r";
      } else if (flag.takes != Takes::kNothing) {
        line += " -x";
      }
      fmt::print("{}{} -d {}\n", line, fish_offers(flag), fish_quoted(flag.help));
    }
  }
}

Status print_completion(const std::string& shell) {
  const auto print = shell == "bash"   ? print_bash
                     : shell == "zsh"  ? print_zsh
                     : shell == "fish" ? print_fish
                                       : nullptr;
  if (print == nullptr) return invalid("the shell must be bash, zsh or fish, not '{}'", shell);
  print(reference::outline());
  return {};
}

const Registration kCompletion([] {
  const auto shell = std::make_shared<std::string>();
  return Command{"completion",
                 "Print a shell's script for completing these commands",
                 {{"SHELL", "bash, zsh or fish", shell.get(), true}},
                 [shell] { return print_completion(*shell); }};
});

}  // namespace
}  // namespace ganglion::cli::completion_command
