#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ganglion::cli {

// Breaks text at spaces, to fit beside a section's label.
std::vector<std::string> wrapped(std::string_view text);

// Indented lines with the label beside the first. No lines add nothing.
void add_section(std::string& out, std::string_view label, const std::vector<std::string>& lines);

}  // namespace ganglion::cli
