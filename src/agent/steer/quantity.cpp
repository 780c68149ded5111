#include "agent/steer/quantity.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/text.h"

namespace ganglion::agent {
namespace {

bool is_numeral(char c) { return c >= '0' && c <= '9'; }
bool is_small_letter(char c) { return c >= 'a' && c <= 'z'; }

struct MeasuringUnit {
  std::string_view name;
  Quantity::Kind kind;
  double scale;
};

constexpr MeasuringUnit kMeasuringUnits[] = {{"%", Quantity::kShare, 0.01},
                                             {"percent", Quantity::kShare, 0.01},
                                             {"per cent", Quantity::kShare, 0.01},
                                             {"ppm", Quantity::kShare, 1e-6},
                                             {"ms", Quantity::kTime, 1e-3},
                                             {"msec", Quantity::kTime, 1e-3},
                                             {"millisecond", Quantity::kTime, 1e-3},
                                             {"us", Quantity::kTime, 1e-6},
                                             {"\u00b5s", Quantity::kTime, 1e-6},
                                             {"\u03bcs", Quantity::kTime, 1e-6},
                                             {"usec", Quantity::kTime, 1e-6},
                                             {"microsecond", Quantity::kTime, 1e-6},
                                             {"s", Quantity::kTime, 1},
                                             {"sec", Quantity::kTime, 1},
                                             {"second", Quantity::kTime, 1},
                                             {"bit", Quantity::kBitRate, 1},
                                             {"bps", Quantity::kBitRate, 1},
                                             {"kbit", Quantity::kBitRate, 1e3},
                                             {"kbps", Quantity::kBitRate, 1e3},
                                             {"mbit", Quantity::kBitRate, 1e6},
                                             {"mbps", Quantity::kBitRate, 1e6},
                                             {"gbit", Quantity::kBitRate, 1e9},
                                             {"gbps", Quantity::kBitRate, 1e9},
                                             {"pps", Quantity::kPacketRate, 1},
                                             {"kpps", Quantity::kPacketRate, 1e3},
                                             {"mpps", Quantity::kPacketRate, 1e6}};

// How much of the start of `text` is the unit, with any plural or "/s"; or 0.
size_t unit_length(std::string_view text, const MeasuringUnit& unit) {
  if (!text.starts_with(unit.name)) return 0;
  size_t length = unit.name.size();
  if (unit.name == "%") return length;
  if (length > 2 && text.substr(length).starts_with('s')) ++length;
  if (unit.kind == Quantity::kBitRate && text.substr(length).starts_with("/s")) length += 2;
  return length < text.size() && is_small_letter(text[length]) ? 0 : length;
}

std::optional<double> plain_number(std::string_view before, std::string_view digits) {
  const bool has_sign = before.ends_with('-') || before.ends_with("\u2013");
  if (has_sign && !before.ends_with("sub-")) return std::nullopt;
  double value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
  return error == std::errc() && end == digits.end() ? std::optional(value) : std::nullopt;
}

}  // namespace

std::vector<Quantity> find_quantities(std::string_view original) {
  const std::string lowered = ascii_lowercase(original);
  const std::string_view text = lowered;
  const auto starts_number = [&](size_t at) {
    return is_numeral(text[at]) ||
           (text[at] == '.' && at + 1 < text.size() && is_numeral(text[at + 1]));
  };
  std::vector<Quantity> found;
  for (size_t at = 0; at < text.size();) {
    if (!starts_number(at)) {
      ++at;
      continue;
    }
    const size_t begin = at;
    at = std::min(text.find_first_not_of("0123456789.,", at), text.size());
    const std::string_view before = text.substr(0, begin);
    const std::string_view digits = text.substr(begin, at - begin);
    const bool is_prefix_length = begin > 1 && before.back() == '/' && is_numeral(text[begin - 2]);
    const bool is_part_of_a_name =
        is_prefix_length || std::count(digits.begin(), digits.end(), '.') > 2 ||
        (begin > 0 && (is_small_letter(before.back()) || before.back() == ':'));
    if (is_part_of_a_name || !is_numeral(digits.back())) continue;
    const size_t unit_at = std::min(text.find_first_not_of(' ', at), text.size());
    for (const MeasuringUnit& unit : kMeasuringUnits) {
      const size_t length = unit_length(text.substr(unit_at), unit);
      if (length == 0) continue;
      at = unit_at + length;
      std::optional<double> value = plain_number(before, digits);
      if (value) *value *= unit.scale;
      found.push_back({unit.kind, value, begin, at});
      break;
    }
  }
  return found;
}

Result<double> parse_bit_rate(std::string_view text) {
  text = trimmed(text);
  const std::vector<Quantity> found = find_quantities(text);
  if (found.size() == 1 && found[0].kind == Quantity::kBitRate &&
      found[0].end - found[0].begin == text.size()) {
    const double rate = found[0].value.value_or(0);
    if (rate >= 8e3 && rate <= 1e13) return rate;
  }
  return invalid("'{}' is not a rate from 8 kbit/s up, such as 20 Mbit/s",
                 printable(text.substr(0, 40)));
}

}  // namespace ganglion::agent
