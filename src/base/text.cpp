#include "base/text.h"

#include <fmt/core.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>

namespace ganglion {

std::string with_commas(uint64_t value) {
  std::string digits = std::to_string(value);
  for (size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, ",");
  return digits;
}

std::string with_si_prefix(double value, std::string_view unit) {
  constexpr std::array<std::string_view, 5> kPrefixes{"", "k", "M", "G", "T"};
  size_t index = 0;
  for (; value >= 999.5 && index + 1 < kPrefixes.size(); ++index) value /= 1000;
  return fmt::format("{:.{}f} {}{}", value, value < 99.95 && index > 0 ? 1 : 0, kPrefixes[index],
                     unit);
}

std::string percent(double share) {
  if (share <= 0) return "0%";
  if (share >= 1) return "100%";
  if (share < 0.01) return fmt::format("{:.2f}%", std::max(share * 100, 0.01));
  return fmt::format("{:.1f}%", std::min(share * 100, 99.9));
}

std::string printable(std::string_view text) {
  std::string clean;
  while (!text.empty()) {
    utf8proc_int32_t point = 0;
    const auto length = utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()),
                                         static_cast<utf8proc_ssize_t>(text.size()), &point);
    const size_t used = length > 0 ? static_cast<size_t>(length) : 1;
    const bool reorders_text =
        (point >= 0x202a && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
    if (length <= 0 || reorders_text || utf8proc_category(point) == UTF8PROC_CATEGORY_CC) {
      clean += point == '\t' ? " " : "\uFFFD";
    } else {
      clean += text.substr(0, used);
    }
    text.remove_prefix(used);
  }
  return clean;
}

std::string joined(const std::vector<std::string>& parts, std::string_view separator) {
  std::string whole;
  for (const std::string& part : parts) {
    if (&part != parts.data()) whole += separator;
    whole += part;
  }
  return whole;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n\v\f";
  const size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::string ascii_lowercase(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

}  // namespace ganglion
