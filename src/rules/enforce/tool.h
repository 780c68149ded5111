#pragma once

#include <vector>

#include "base/status.h"

namespace ganglion::rules {

// Runs a program from the PATH, with no shell, and returns what it printed. If it fails, the
// message is the end of what it complained of.
Result<std::string> run_tool(std::vector<std::string> arguments, std::string_view input = {});

// For reading what tools print.

// Trimmed, and with empty ones kept.
std::vector<std::string_view> lines_of(std::string_view text);
// What lies between the first `start` and the next of `ends`; empty if `start` is absent.
std::string_view value_after(std::string_view text, std::string_view start,
                             std::string_view ends = " ,\n");
// The same as a whole number, or 0.
uint64_t number_after(std::string_view text, std::string_view start, int base = 10);

}  // namespace ganglion::rules
