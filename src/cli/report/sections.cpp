#include "cli/report/sections.h"

#include <fmt/core.h>

namespace ganglion::cli {
namespace {

constexpr size_t kLabelWidth = 12;
constexpr size_t kLineWidth = 100;

}  // namespace

std::vector<std::string> wrapped(std::string_view text) {
  constexpr size_t kRoom = kLineWidth - kLabelWidth;
  std::vector<std::string> lines;
  for (size_t space = 0;
       text.size() > kRoom && (space = text.rfind(' ', kRoom)) != std::string_view::npos;) {
    lines.emplace_back(text.substr(0, space));
    text.remove_prefix(space + 1);
  }
  lines.emplace_back(text);
  return lines;
}

void add_section(std::string& out, std::string_view label, const std::vector<std::string>& lines) {
  for (const std::string& line : lines) {
    out += fmt::format("  {:<{}}{}\n", &line == lines.data() ? label : "", kLabelWidth - 2, line);
  }
}

}  // namespace ganglion::cli
