#include "base/units.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "base/text.h"

namespace ganglion {
namespace {

constexpr std::string_view kDigits = "0123456789.";

// Removes a number with no sign or exponent from the front of `text`.
std::optional<double> take_number(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of(kDigits));
  text.remove_prefix(digits.size());
  double number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
  return error == std::errc() && end == digits.end() ? std::optional(number) : std::nullopt;
}

std::optional<double> bytes_in(std::string_view unit) {
  if (unit.empty() || unit == "b") return 1;
  const size_t power = std::string_view("kmgt").find(unit.front());
  unit.remove_prefix(1);
  if (power == std::string_view::npos || (!unit.empty() && unit != "b" && unit != "ib"))
    return std::nullopt;
  return std::pow(unit == "b" ? 1000 : 1024, power + 1);
}

std::optional<double> seconds_in(std::string_view unit) {
  constexpr std::array<std::pair<std::string_view, double>, 7> kUnits{
      {{"ns", 1e-9}, {"us", 1e-6}, {"µs", 1e-6}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"h", 3600}}};
  for (const auto& [name, seconds] : kUnits) {
    if (name == unit) return seconds;
  }
  return std::nullopt;
}

}  // namespace

Result<ByteSize> parse_byte_size(std::string_view text) {
  std::string_view rest = trimmed(text);
  const auto number = take_number(rest);
  const auto unit = bytes_in(ascii_lowercase(trimmed(rest)));
  if (number && unit && *number * *unit < 0x1p62)
    return ByteSize{static_cast<uint64_t>(*number * *unit)};
  return invalid("'{}' is not a size such as 512MB or 2GiB", printable(text.substr(0, 40)));
}

Result<Seconds> parse_duration(std::string_view text) {
  std::string_view rest = trimmed(text);
  const bool is_negative = rest.starts_with('-');
  if (is_negative || rest.starts_with('+')) rest.remove_prefix(1);
  const bool is_bare = rest.find_first_not_of(kDigits) == std::string_view::npos;
  double seconds = 0;
  do {
    const auto number = take_number(rest);
    const std::string_view name = rest.substr(0, rest.find_first_of(kDigits));
    rest.remove_prefix(name.size());
    const auto unit = is_bare ? 1 : seconds_in(trimmed(name));
    if (!number || !unit)
      return invalid("'{}' is not a duration such as 30s or 1h30m", printable(text.substr(0, 40)));
    seconds += *number * *unit;
  } while (!rest.empty());
  return Seconds(is_negative ? -seconds : seconds);
}

}  // namespace ganglion
