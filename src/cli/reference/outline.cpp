#include "cli/reference/outline.h"

#include <algorithm>

#include "base/text.h"
#include "cli/command.h"

namespace ganglion::cli::reference {
namespace {

std::vector<std::string> comma_separated(std::string_view text) {
  std::vector<std::string> parts;
  while (!text.empty()) {
    const std::string_view part = text.substr(0, text.find(','));
    if (!trimmed(part).empty()) parts.emplace_back(trimmed(part));
    text.remove_prefix(std::min(part.size() + 1, text.size()));
  }
  return parts;
}

// A help text that starts as a list of words, like "in (the default) or out; ...", names them all.
std::vector<std::string> choices_in(std::string help) {
  for (size_t open = help.find('('); open != std::string::npos; open = help.find('(')) {
    const size_t close = std::min(help.find(')', open), help.size());
    help.erase(open, close - open + 1);
  }
  help.resize(std::min(help.find_first_of(";."), help.size()));
  if (constexpr std::string_view kOneOf = "One of "; help.starts_with(kOneOf)) {
    help.erase(0, kOneOf.size());
  }
  if (const size_t last = help.find(" or "); last != std::string::npos) help.replace(last, 4, ",");
  std::vector<std::string> words = comma_separated(help);
  const bool are_words = std::all_of(words.begin(), words.end(), [](const std::string& word) {
    return word.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string::npos;
  });
  if (!are_words || words.size() < 2) words.clear();
  return words;
}

Takes text_taken_by(const Parameter& parameter) {
  if (!parameter.choices.empty()) return Takes::kChoice;
  const std::string& name = parameter.names.back();
  for (const char* port :
       {"--interface", "--wire", "--enforce-on", "--dev", "--packet-port", "INTERFACE", "PORT"}) {
    if (name == port) return Takes::kInterface;
  }
  return name == "MODEL" || name == "--model" || name == "--draft" ? Takes::kModel
                                                                   : Takes::kAnything;
}

Parameter parameter_of(const Option& option) {
  Parameter parameter{
      .names = comma_separated(option.names), .help = option.help, .is_required = option.required};
  std::visit(
      [&]<typename T>(const T* target) {
        if constexpr (std::is_same_v<T, std::string>) {
          parameter.preset = *target;
        } else if constexpr (std::is_same_v<T, std::vector<std::string>>) {
          parameter.repeats = true;
        } else if constexpr (!std::is_same_v<T, bool>) {
          parameter.takes = Takes::kNumber;
          // One that is out of range stands for "not given".
          const auto value = static_cast<double>(*target);
          if (value >= option.min && value <= option.max)
            parameter.preset = fmt::format("{}", *target);
        }
        if constexpr (!std::is_arithmetic_v<T>) {
          parameter.choices = choices_in(option.help);
          parameter.takes = text_taken_by(parameter);
        }
      },
      option.target);
  return parameter;
}

}  // namespace

std::vector<Topic> outline() {
  std::vector<Topic> topics{{.flags = {{{"--version"}, "Print the version and the kernel set"}}}};
  for (const Command& command : all_commands()) {
    const size_t space = command.path.rfind(' ');
    const std::string parent = space == std::string::npos ? "" : command.path.substr(0, space);
    for (Topic& topic : topics) {
      if (topic.path != parent) continue;
      topic.subcommands.emplace_back(command.path.substr(space + 1), command.summary);
    }
    Topic topic{.path = command.path, .summary = command.summary, .runs = bool(command.run)};
    for (const Option& option : command.options) {
      (option.names.starts_with('-') ? topic.flags : topic.arguments)
          .push_back(parameter_of(option));
    }
    topics.push_back(std::move(topic));
  }
  for (Topic& topic : topics) topic.flags.push_back({{"-h", "--help"}, "Print the help"});
  return topics;
}

std::string escaped(std::string_view text, std::string_view special, std::string_view escape) {
  std::string result;
  for (const char c : text) {
    if (special.find(c) != std::string_view::npos) result += escape;
    result += c;
  }
  return result;
}

}  // namespace ganglion::cli::reference
