#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

// For reading what tools print.
namespace ganglion::rules {

// Trimmed, and with empty ones kept.
std::vector<std::string_view> lines_of(std::string_view text);
// What lies between the first `start` and the next of `ends`; empty if `start` is absent.
std::string_view value_after(std::string_view text, std::string_view start,
                             std::string_view ends = " ,\n");
// The same as a whole number, or 0.
uint64_t number_after(std::string_view text, std::string_view start, int base = 10);

}  // namespace ganglion::rules
