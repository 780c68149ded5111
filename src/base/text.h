#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ganglion {

// Windows editors put it at the start of a UTF-8 file.
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

// 1234567 -> "1,234,567".
std::string with_commas(uint64_t value);

// Decimal prefixes: (1234567, "bit/s") -> "1.2 Mbit/s".
std::string with_si_prefix(double value, std::string_view unit);

// A share in [0, 1]. Rounding never turns "some" into 0% or "nearly all" into 100%.
std::string percent(double share);

// Replaces control characters and invalid UTF-8 with U+FFFD, so that text from a file or a packet
// cannot drive a terminal or break JSON.
std::string printable(std::string_view text);

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }

std::string joined(const std::vector<std::string>& parts, std::string_view separator);
std::string_view trimmed(std::string_view text);
std::string ascii_lowercase(std::string_view text);

}  // namespace ganglion
