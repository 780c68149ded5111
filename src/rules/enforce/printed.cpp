#include "rules/enforce/printed.h"

#include <charconv>

#include "base/text.h"

namespace ganglion::rules {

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
